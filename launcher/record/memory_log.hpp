#pragma once

#include "launcher/record/facts.hpp"

namespace drover::launcher {

/// Turns snapshots into MemoryHeld facts. The facts come ever more rarely, so that a job of weeks
/// has a few hundred, and no peak is lost.
class MemoryLog {
 public:
  explicit MemoryLog(Instant start) : start_(start), last_(start) {}

  void observe(const Planned& planned, const Live& live);
  bool due(Instant now) const {
    return now - last_ >= std::max<Clock::duration>(1s, (now - start_) / 50);
  }
  /// None if no process has been seen since the last call.
  std::optional<MemoryHeld> take(Instant now);

 private:
  Instant start_;
  Instant last_;
  std::vector<uint64_t> peaks_;
};

}  // namespace drover::launcher
