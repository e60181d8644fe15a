#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

using Environment = std::map<std::string, std::string>;

Environment current_environment();
/// A variable of this process; none if it is unset or empty.
std::optional<std::string> environment_variable(const char* name);
std::string host_name();

/// Where a shell in `directory` would find the executable `name`.
std::optional<std::string> find_program(const std::string& name, std::string_view search_path,
                                        const std::string& directory = ".");

struct Spawn {
  std::vector<std::string> argv;
  Environment environment = current_environment();
  std::string directory = ".";
  /// Element N becomes the child's descriptor N, or /dev/null where it is -1. It inherits no other.
  std::vector<int> descriptors = {-1, 1, 2};
  /// Keeps the terminal's signals away from the child.
  bool new_session = false;
  /// The child gets SIGKILL when the calling thread ends.
  bool die_with_parent = false;
};

/// Starts a program with default signal handling, and returns once it is executing. An error says
/// which stage failed.
pid_t spawn(const Spawn& request);

/// How a process ended: `code` or `signal` is set, or neither if somebody else reaped it.
struct ExitStatus {
  std::optional<int> code;
  std::optional<int> signal;

  static ExitStatus from_wait(int status);
  bool success() const { return code == 0; }
  /// "exited with code 3", "was killed by SIGKILL".
  std::string describe() const;
};

ExitStatus wait_for_exit(pid_t pid);

/// "SIGKILL".
std::string signal_name(int signal);
/// Raises the soft limit on open descriptors to the hard one, and returns it.
size_t raise_descriptor_limit();
/// The same for any limit of setrlimit()'s.
uint64_t raise_limit(int resource);

}  // namespace drover
