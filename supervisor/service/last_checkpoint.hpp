#pragma once

#include "supervisor/process/gang.hpp"

namespace drover::supervisor {

/// Has the runtime's trainers save their work before the supervisor ends them of its own accord.
/// The ranks agree among themselves, so one host's request is enough, and no launcher is needed.
class LastCheckpoint {
 public:
  LastCheckpoint(Loop& loop, Gang& gang) : gang_(gang), next_look_(loop) {}

  /// Call with each heartbeat, to learn how long steps take.
  void observe(Instant now);
  /// Calls `over` once the work is saved, or has made no progress for at least `patience`.
  void begin(Timeout patience, std::function<void()> over);

 private:
  void look();

  Gang& gang_;
  Alarm next_look_;
  std::function<void()> over_;
  uint64_t beats_ = 0;
  Instant moved_;
  Clock::duration longest_gap_{};
  Clock::duration patience_{};
  Instant deadline_;
};

}  // namespace drover::supervisor
