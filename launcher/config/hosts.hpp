#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover::launcher {

inline constexpr size_t max_hosts = 4096;
inline constexpr int max_per_host = 1024;

struct HostSpec {
  std::string name;     ///< As the cluster file gives it: "me@gpu9:2222".
  std::string address;  ///< What ssh would be given: "gpu9".
  std::string user;     ///< Empty: as the SSH configuration says.
  std::optional<int> port;
  std::optional<int> trainers;
  std::optional<int> threads;
  /// Keeps the job's directories apart on hosts that share a file system. Spares come last.
  size_t number = 0;
};

/// The hosts of a pattern such as "gpu[01-04,9]", "me@gpu9:2222", "[fd00::1]:22" or "a,b".
std::vector<HostSpec> parse_hosts(std::string_view pattern);

/// Lines of "HOST [PORT] [slots=N]", as DGL's and MPI's host files have. The port is a DGL
/// server's, not SSH's. `name` is what errors call the file.
std::vector<HostSpec> parse_hostfile(std::string_view text, const std::string& name);

/// The inverse of a range, for messages: "gpu[1-3],big".
std::string fold_hosts(const std::vector<std::string>& names);

}  // namespace drover::launcher
