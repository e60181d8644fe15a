#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/procfs.hpp"

namespace drover {

/// A cgroup, of either version.
struct Cgroup {
  int version = 2;
  std::string mount;
  std::string directory;  ///< At or below the mount.
  auto operator<=>(const Cgroup&) const = default;

  /// The directory and those above it, as far as the mount.
  std::vector<std::string> lineage() const;
};

/// Finds processes' cgroups for one controller, such as "memory".
class CgroupMounts {
 public:
  CgroupMounts(ProcFs proc, std::string controller);

  /// Nothing if it is unknown, as it is for an exiting process under cgroup v1.
  std::optional<Cgroup> cgroup_of(pid_t pid) const;

 private:
  struct Mount {
    std::string root;  ///< The cgroup that is mounted; not "/" inside many containers.
    std::string point;
  };

  bool is_listed_in(std::string_view controllers) const;

  ProcFs proc_;
  std::string controller_;
  std::map<int, Mount> mounts_;  ///< By version.
};

/// The tightest CPU quota on the process's cgroup or above it, in cores, rounded up.
std::optional<int> cpu_quota(const ProcFs& proc, pid_t pid);

}  // namespace drover
