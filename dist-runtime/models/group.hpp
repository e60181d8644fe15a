#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "protocol/progress.hpp"

namespace at {
class Tensor;
}

namespace drover {

/// Where ranks leave their addresses for one another.
class Bulletin {
 public:
  virtual ~Bulletin() = default;
  virtual void set(const std::string& key, const std::string& value) = 0;
  /// Waits until the key is set.
  virtual std::string get(const std::string& key) = 0;
};

/// The trainers, as one of them sees them. Each collective is numbered and labelled on the progress
/// page, so that a stall shows who is where. They throw Fault when a peer is lost.
class Group {
 public:
  /// Connects to every other rank through Gloo, from `address`.
  Group(Bulletin& bulletin, int rank, int size, const std::string& address, Progress progress);
  ~Group();

  /// Passes a large message around the ranks, and then does an all-reduce. A link that carries
  /// only small packets, or only one way, hangs here under the name of the peer behind it.
  void probe();
  /// Connects through NCCL too, from this GPU, and probes that with an all-reduce.
  void add_gpu(int gpu);

  /// Begins to sum a gradient in place: through NCCL if it is on the GPU.
  void start_sum(const at::Tensor& gradient);
  /// Makes the work that follows wait for the sums that were begun. For a GPU's sums only its
  /// stream waits, and the host goes on, at most a few steps ahead.
  void finish_sums();
  /// Makes the host wait for them too.
  void settle();

  void sum(std::span<int64_t> values, Activity label);
  void bitwise_or(std::span<uint8_t> bits, Activity label);
  /// What each rank has to say, by rank.
  std::vector<std::string> gather(std::string_view own, Activity label);

  /// Gives every rank the bytes of one, with no second copy.
  void broadcast(std::string& bytes, int root, Activity label);
  /// Begins to combine the ranks' flags, and returns those of the call before. So ranks that call
  /// it after each step agree on what to do, a step late, and none of them waits for that.
  uint8_t vote(uint8_t flags);

  void send(std::span<std::byte> bytes, int rank);
  void receive(std::span<std::byte> bytes, int rank);

  int rank() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drover
