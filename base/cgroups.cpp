#include "base/cgroups.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover {

std::vector<std::string> Cgroup::lineage() const {
  std::vector<std::string> directories{directory};
  while (directories.back().size() > mount.size()) {
    directories.push_back(directories.back().substr(0, directories.back().rfind('/')));
  }
  return directories;
}

CgroupMounts::CgroupMounts(ProcFs proc, std::string controller)
    : proc_(std::move(proc)), controller_(std::move(controller)) {
  const std::string mounts = proc_.read("/proc/self/mountinfo");
  for (const std::string_view line : lines(mounts)) {
    const auto fields = words(line);
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type == "cgroup2" || (type == "cgroup" && is_listed_in(fields.back()))) {
      mounts_.try_emplace(type == "cgroup" ? 1 : 2,
                          Mount{.root = std::string(fields[3]), .point = std::string(fields[4])});
    }
  }
}

bool CgroupMounts::is_listed_in(std::string_view controllers) const {
  return std::ranges::count(split(controllers, ','), controller_) > 0;
}

std::optional<Cgroup> CgroupMounts::cgroup_of(pid_t pid) const {
  // Where both cgroup versions are mounted, the controller belongs to version 1.
  if (mounts_.empty()) return std::nullopt;
  const auto& [version, mount] = *mounts_.begin();
  const std::string memberships = proc_.read(strf("/proc/{}/cgroup", pid));
  for (const std::string_view line : lines(memberships)) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || (version == 1 ? !is_listed_in(fields[1]) : !fields[1].empty())) {
      continue;
    }
    std::string_view path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (version == 1 && path == "/") {
      // The kernel shows every exiting process here, and the root's OOM count lacks its kill.
      const auto process = proc_.stat(pid);
      if (!process || process->dying) return std::nullopt;
    }
    if (mount.root != "/" && path.starts_with(mount.root)) path.remove_prefix(mount.root.size());
    if (path == "/") path = "";
    return Cgroup{
        .version = version, .mount = mount.point, .directory = mount.point + std::string(path)};
  }
  return std::nullopt;
}

std::optional<int> cpu_quota(const ProcFs& proc, pid_t pid) {
  const auto cgroup = CgroupMounts(proc, "cpu").cgroup_of(pid);
  if (!cgroup) return std::nullopt;
  std::optional<int> tightest;
  for (const std::string& directory : cgroup->lineage()) {
    const std::string text = cgroup->version == 1 ? proc.read(directory + "/cpu.cfs_quota_us") +
                                                        proc.read(directory + "/cpu.cfs_period_us")
                                                  : proc.read(directory + "/cpu.max");
    const auto fields = words(text);
    if (fields.size() != 2) continue;
    // With no quota it is "max" or -1.
    const uint64_t quota = parse_number<uint64_t>(fields[0]).value_or(0);
    const uint64_t period = parse_number<uint64_t>(fields[1]).value_or(0);
    if (quota == 0 || period == 0) continue;
    const auto cores = static_cast<int>((quota + period - 1) / period);
    tightest = std::min(tightest.value_or(cores), cores);
  }
  return tightest;
}

}  // namespace drover
