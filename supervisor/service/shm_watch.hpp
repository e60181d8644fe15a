#pragma once

#include "base/async.hpp"
#include "supervisor/host/memory_history.hpp"
#include "supervisor/host/segments.hpp"

namespace drover::supervisor {

/// Follows /dev/shm while the job runs: how full it is, and which segments are the job's.
/// A program can fill it and die within a heartbeat, so this looks more often while it changes.
class ShmWatch {
 public:
  ShmWatch(Loop& loop, MemoryHistory& memory_history, std::function<void()> claims_changed);

  /// Call before the processes start. Until then nothing is watched or claimed.
  void begin();
  /// Looks for the job's new segments, using at most 1/`thrift` of the time. With 0, looks now.
  void claim(int time_divisor);
  const std::set<Segment>& claimed() const { return claims_.claimed(); }

 private:
  void read_use();
  Task<> watch_creations(Descriptor events);

  Loop& loop_;
  MemoryHistory& memory_history_;
  std::function<void()> claims_changed_;
  bool begun_ = false;
  SegmentClaims claims_;
  Instant next_claim_;
  Instant use_changed_;
  Alarm next_reading_;
};

}  // namespace drover::supervisor
