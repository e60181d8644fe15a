#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.hpp"

namespace drover {

struct ProcessStat {
  pid_t pid = 0;
  std::string name;
  char state = 'R';
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  double cpu_seconds = 0;
  uint64_t start_time = 0;  ///< With the pid, it names one process for the whole boot.
  uint32_t caught = 0;      ///< Bit N - 1 is set if signal N has a handler.
  uint32_t blocked = 0;     ///< The same, if the main thread blocks signal N.
  /// The process is already exiting, whatever signal it gets now.
  bool dying = false;
  /// Known only while the process is a zombie.
  std::optional<ExitStatus> status;
};

struct ResidentMemory {
  uint64_t total = 0;
  uint64_t anonymous = 0;
};

/// The number after `key` at the start of a line, as in /proc/meminfo and memory.stat.
std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key);

/// Reads the kernel's files, under a root that tests replace. Any process may be gone at any
/// moment, which is never an error.
class ProcFs {
 public:
  explicit ProcFs(std::string root = "") : root_(std::move(root)) {}

  /// The file's contents; empty if it cannot be read.
  std::string read(const std::string& path) const;
  bool exists(const std::string& path) const;
  std::string boot_id() const;

  std::vector<pid_t> pids() const;
  std::optional<ProcessStat> stat(pid_t pid) const;
  /// Parents before their children.
  std::vector<ProcessStat> descendants(pid_t ancestor) const;
  /// The first words of the process's command line, for messages.
  std::string command(const ProcessStat& process) const;
  bool has_argument(pid_t pid, std::string_view argument) const;
  bool has_variable(pid_t pid, std::string_view assignment) const;

  ResidentMemory resident(pid_t pid) const;
  /// The process's PSS. The kernel walks its page tables for this, at milliseconds a gigabyte.
  std::optional<uint64_t> proportional_memory(pid_t pid) const;
  /// Bytes read and written, by calls and by page faults.
  uint64_t io_bytes(pid_t pid) const;
  /// The paths that the process has open and that start with `prefix`.
  std::vector<std::string> files_open(pid_t pid, std::string_view prefix) const;
  /// The inodes of the files below `folder` that the process has open or mapped. Inodes, because a
  /// semaphore is mapped under another name than it ends up with.
  std::vector<uint64_t> inodes_held(pid_t pid, std::string_view folder) const;

 private:
  std::string read(pid_t pid, std::string_view file) const;

  std::string root_;
};

}  // namespace drover
