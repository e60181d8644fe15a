#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/procfs.hpp"

namespace drover::supervisor {

inline constexpr std::string_view shm_folder = "/dev/shm/";

/// A file in /dev/shm. The inode tells it from a later one of the same name.
struct Segment {
  std::string name;
  uint64_t inode = 0;
  auto operator<=>(const Segment&) const = default;
};

/// Finds out which segments are the job's: those that appeared after it started, and that one of
/// its processes was seen to hold or has left under its own pid. Nothing else is ever removed.
class SegmentClaims {
 public:
  SegmentClaims();

  /// `pids` is called only if there is a new segment. Returns whether the claims changed.
  bool update(const ProcFs& proc, const std::function<std::vector<pid_t>()>& pids);
  const std::set<Segment>& claimed() const { return claimed_; }

 private:
  std::set<Segment> earlier_;
  std::set<Segment> claimed_;
  std::set<pid_t> seen_pids_;
};

/// Returns the names of the segments that were still there.
std::vector<std::string> remove_segments(const std::set<Segment>& segments);

}  // namespace drover::supervisor
