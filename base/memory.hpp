#pragma once

#include <optional>
#include <string>

#include "base/cgroups.hpp"

namespace drover {

struct HostMemory {
  uint64_t total = 0;
  uint64_t available = 0;
  std::optional<uint64_t> cgroup_limit;
  uint64_t cgroup_used = 0;  ///< Without the page cache that can be reclaimed.
  uint64_t shm_size = 0;
  uint64_t shm_used = 0;

  /// limit() is the most memory that the job may use, and room() is how much of it is free.
  uint64_t limit() const;
  uint64_t room() const;
};

/// Reads how much memory there is, and how often the OOM killer has struck.
class MemoryFiles {
 public:
  explicit MemoryFiles(ProcFs proc);

  std::optional<Cgroup> cgroup_of(pid_t pid) const { return mounts_.cgroup_of(pid); }
  /// The host's memory, and the tightest limit on the cgroup or above it. Leaves /dev/shm at 0.
  HostMemory memory(const std::optional<Cgroup>& cgroup) const;

  /// The number of OOM kills so far; none where the kernel does not count them.
  std::optional<uint64_t> oom_kills(const Cgroup& cgroup) const;
  std::optional<uint64_t> machine_oom_kills() const;

 private:
  std::optional<uint64_t> number(const std::string& path) const;

  ProcFs proc_;
  CgroupMounts mounts_;
};

}  // namespace drover
