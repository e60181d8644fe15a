#pragma once

#include <map>

#include "base/memory.hpp"
#include "protocol/control.hpp"
#include "supervisor/host/history.hpp"

namespace drover::supervisor {

struct ShmUse {
  uint64_t size = 0;
  uint64_t used = 0;
};

ShmUse read_shm_use();

/// Keeps the recent past of the host's memory, because by the time a death is reported, the
/// victim's memory and its unlinked segments are free again.
class MemoryHistory {
 public:
  explicit MemoryHistory(MemoryFiles files) : files_(std::move(files)) {}

  const MemoryFiles& files() const { return files_; }

  /// Notes the OOM counters, and returns the memory as a process in the cgroup sees it.
  HostMemory observe(const std::optional<Cgroup>& cgroup, Instant now);
  /// Returns whether /dev/shm's use has changed since the last call.
  bool observe(ShmUse shm, Instant now);

  /// What is known about the host, for a process of this cgroup that has just died.
  protocol::Circumstances circumstances_of_death(const std::optional<Cgroup>& cgroup, Instant now);

 private:
  /// Long enough for the kernel to tear down a victim of hundreds of gigabytes, and short enough
  /// that an earlier kill is not blamed for a later death.
  static constexpr Duration cgroup_span = 15s;
  /// The machine's counter also counts other people's processes, so it is trusted less far back.
  static constexpr Duration machine_span = 5s;

  MemoryFiles files_;
  std::map<Cgroup, History> cgroup_kills_;
  History machine_kills_{machine_span};
  History shm_used_{2s};
  uint64_t shm_size_ = 0;
};

}  // namespace drover::supervisor
