#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dist-runtime/client/process_group.hpp"
#include "protocol/progress.hpp"

namespace at {
class Tensor;
}

namespace drover::train {

class Gpu;

/// The trainers' process group. Each collective is numbered and labelled on the progress page, so
/// that a stall shows which rank is where. Collectives throw Fault when a peer is lost.
/// It is not encrypted, and is only for the gradients, flags and timings.
class Group final : public client::ProcessGroup {
 public:
  /// Connects to every other rank through Gloo, from `address`.
  Group(client::KeyValueStore& key_values, int rank, int size, const std::string& address,
        protocol::Progress progress);
  ~Group() override;

  /// Passes a large message around the ranks, and then does an all-reduce. A link that carries
  /// only small packets, or only one way, hangs here under the name of the peer behind it.
  void probe();
  /// Connects through NCCL too, from this GPU, and probes that with all-reduces.
  void add_gpu(Gpu& gpu);

  /// Begins to sum a gradient in place: through NCCL if it is on the GPU.
  void start_sum(const at::Tensor& gradient);
  /// Lets that be faster, if all ranks call it earlier in the step.
  void expect_sum(const at::Tensor& gradient);
  /// Makes the work that follows wait for the sums that were begun. For a GPU's sums only its
  /// stream waits, and the host goes on, at most `steps_ahead` steps ahead.
  void finish_sums();
  static constexpr size_t steps_ahead = 2;
  /// Makes the host wait for the sums too.
  void settle();

  void barrier(protocol::Activity label);
  void sum(std::span<int64_t> values, protocol::Activity label) override;
  void signal(int rank) override;
  void await_signal(int rank) override;
  int rank() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drover::train
