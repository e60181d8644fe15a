#include "base/memory.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace drover {
namespace {

bool lists_memory(std::string_view commas) {
  return std::ranges::count(split(commas, ','), "memory") > 0;
}

/// The directory and those above it, as far as the mount.
std::vector<std::string> lineage(const Cgroup& cgroup) {
  std::vector<std::string> directories{cgroup.directory};
  while (directories.back().size() > cgroup.mount.size()) {
    directories.push_back(directories.back().substr(0, directories.back().rfind('/')));
  }
  return directories;
}

}  // namespace

uint64_t HostMemory::limit() const {
  return std::min(total, cgroup_limit.value_or(total));
}

uint64_t HostMemory::room() const {
  if (!cgroup_limit) return available;
  return std::min(available, *cgroup_limit - std::min(*cgroup_limit, cgroup_used));
}

MemoryFiles::MemoryFiles(ProcFs proc) : proc_(std::move(proc)) {
  const std::string mounts = proc_.read("/proc/self/mountinfo");
  for (const std::string_view line : lines(mounts)) {
    const auto fields = words(line);
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type == "cgroup2" || (type == "cgroup" && lists_memory(fields.back()))) {
      mounts_.try_emplace(type == "cgroup" ? 1 : 2,
                          Mount{.root = std::string(fields[3]), .point = std::string(fields[4])});
    }
  }
}

std::optional<Cgroup> MemoryFiles::cgroup_of(pid_t pid) const {
  // Where both versions are mounted, the memory controller is with the first.
  if (mounts_.empty()) return std::nullopt;
  const auto& [version, mount] = *mounts_.begin();
  const std::string memberships = proc_.read(strf("/proc/{}/cgroup", pid));
  for (const std::string_view line : lines(memberships)) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || (version == 1 ? !lists_memory(fields[1]) : !fields[1].empty())) {
      continue;
    }
    std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (mount.root != "/" && path.starts_with(mount.root)) path.remove_prefix(mount.root.size());
    if (path == "/") path = "";
    return Cgroup{
        .version = version, .mount = mount.point, .directory = mount.point + std::string(path)};
  }
  return std::nullopt;
}

std::optional<uint64_t> MemoryFiles::number(const std::string& path) const {
  return parse_number<uint64_t>(trim(proc_.read(path)));
}

HostMemory MemoryFiles::memory(const std::optional<Cgroup>& cgroup) const {
  const std::string meminfo = proc_.read("/proc/meminfo");
  HostMemory memory{.total = keyed_number(meminfo, "MemTotal:").value_or(0) * kib,
                    .available = keyed_number(meminfo, "MemAvailable:").value_or(0) * kib};
  if (!cgroup) return memory;

  const bool first = cgroup->version == 1;
  for (const std::string& directory : lineage(*cgroup)) {
    const auto limit = number(directory + (first ? "/memory.limit_in_bytes" : "/memory.max"));
    if (!limit || *limit >= memory.limit()) continue;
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
  for (const std::string& directory : lineage(cgroup)) {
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
