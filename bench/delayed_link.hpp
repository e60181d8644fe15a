#pragma once

#include <atomic>
#include <thread>

#include "tests/harness/cluster.hpp"

namespace drover::bench {

/// Passes a fake host's packets through this process, which holds each for a while. The kernel's
/// netem would do, where it is built in.
class DelayedLink {
 public:
  DelayedLink(const testing::Cluster& cluster, int host);

  /// In each direction.
  void set(std::chrono::microseconds delay) { delay_ = delay; }

 private:
  void relay(const std::stop_token& stop, int from, int to) const;

  std::atomic<std::chrono::microseconds> delay_{};
  std::array<Fd, 2> taps_;
  std::array<std::jthread, 2> threads_;
};

}  // namespace drover::bench
