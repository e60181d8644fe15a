#include "base/memory.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace drover {

uint64_t HostMemory::limit() const {
  return std::min(total, cgroup_limit.value_or(total));
}

uint64_t HostMemory::room() const {
  if (!cgroup_limit) return available;
  return std::min(available, *cgroup_limit - std::min(*cgroup_limit, cgroup_used));
}

MemoryFiles::MemoryFiles(ProcFs proc) : proc_(std::move(proc)), mounts_(proc_, "memory") {}

std::optional<uint64_t> MemoryFiles::number(const std::string& path) const {
  return parse_number<uint64_t>(trim(proc_.read(path)));
}

HostMemory MemoryFiles::memory(const std::optional<Cgroup>& cgroup) const {
  const std::string meminfo = proc_.read("/proc/meminfo");
  HostMemory memory{.total = keyed_number(meminfo, "MemTotal:").value_or(0) * kib,
                    .available = keyed_number(meminfo, "MemAvailable:").value_or(0) * kib};
  if (!cgroup) return memory;

  const bool first = cgroup->version == 1;
  for (const std::string& directory : cgroup->lineage()) {
    // Above memory.high a job is not killed, but throttled to a standstill.
    const uint64_t limit = std::min(
        number(directory + (first ? "/memory.limit_in_bytes" : "/memory.max")).value_or(UINT64_MAX),
        number(directory + "/memory.high").value_or(UINT64_MAX));
    if (limit >= memory.limit()) continue;
    const uint64_t charged =
        number(directory + (first ? "/memory.usage_in_bytes" : "/memory.current")).value_or(0);
    const std::string stat = proc_.read(directory + "/memory.stat");
    const uint64_t cache =
        keyed_number(stat, first ? "total_active_file" : "active_file").value_or(0) +
        keyed_number(stat, first ? "total_inactive_file" : "inactive_file").value_or(0);
    memory.cgroup_limit = limit;
    memory.cgroup_used = charged - std::min(charged, cache);
  }
  return memory;
}

std::optional<uint64_t> MemoryFiles::oom_kills(const Cgroup& cgroup) const {
  if (cgroup.version == 1) {
    return keyed_number(proc_.read(cgroup.directory + "/memory.oom_control"), "oom_kill");
  }
  // A cgroup without the controller is counted in the nearest one above it that has it.
  for (const std::string& directory : cgroup.lineage()) {
    if (const auto kills = keyed_number(proc_.read(directory + "/memory.events"), "oom_kill")) {
      return kills;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> MemoryFiles::machine_oom_kills() const {
  return keyed_number(proc_.read("/proc/vmstat"), "oom_kill");
}

}  // namespace drover
