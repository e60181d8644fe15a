#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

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

  void sum(const at::Tensor& tensor, Activity label);
  void sum(std::span<int64_t> values, Activity label);
  void bitwise_or(std::span<uint8_t> bits, Activity label);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drover
