#include "base/procfs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace drover {
namespace {

template <class Number = uint64_t>
Number number_or_zero(std::string_view text) {
  return parse_number<Number>(text).value_or(0);
}

}  // namespace

std::optional<uint64_t> keyed_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : lines(text)) {
    if (!line.starts_with(key)) continue;
    const auto fields = words(line);
    if (fields.size() >= 2 && fields[0] == key) return parse_number<uint64_t>(fields[1]);
  }
  return std::nullopt;
}

std::string ProcFs::read(const std::string& path) const {
  return try_read_file(root_ + path).value_or("");
}

std::string ProcFs::read(pid_t pid, std::string_view file) const {
  return read(strf("/proc/{}/{}", pid, file));
}

bool ProcFs::exists(const std::string& path) const {
  return path_exists(root_ + path);
}

std::string ProcFs::boot_id() const {
  return std::string(trim(read("/proc/sys/kernel/random/boot_id")));
}

std::vector<pid_t> ProcFs::pids() const {
  std::vector<pid_t> all;
  for (const std::string& name : list_directory(root_ + "/proc")) {
    if (const auto pid = parse_number<pid_t>(name)) all.push_back(*pid);
  }
  return all;
}

std::optional<ProcessStat> ProcFs::stat(pid_t pid) const {
  const std::string text = read(pid, "stat");
  // The name may itself hold spaces and parentheses.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  const auto fields = words(std::string_view(text).substr(close + 1));
  // Numbered as in proc(5).
  const auto field = [&](size_t number) {
    return number - 3 < fields.size() ? fields[number - 3] : "0";
  };
  constexpr uint64_t exiting_or_signalled = 0x4 | 0x400;
  ProcessStat process{
      .pid = pid,
      .name = text.substr(open + 1, close - open - 1),
      .state = field(3)[0],
      .parent = number_or_zero<pid_t>(field(4)),
      .group = number_or_zero<pid_t>(field(5)),
      .session = number_or_zero<pid_t>(field(6)),
      .cpu_seconds = static_cast<double>(number_or_zero(field(14)) + number_or_zero(field(15)) +
                                         number_or_zero(field(16)) + number_or_zero(field(17))) /
                     static_cast<double>(sysconf(_SC_CLK_TCK)),
      .start_time = number_or_zero(field(22)),
      .caught = number_or_zero<uint32_t>(field(34)),
      .blocked = number_or_zero<uint32_t>(field(32)),
      .dying = (number_or_zero(field(9)) & exiting_or_signalled) != 0 ||
               (number_or_zero(field(31)) >> (SIGKILL - 1) & 1) != 0};
  if (process.state == 'Z' && number_or_zero(field(20)) <= 1) {
    process.status = ExitStatus::from_wait(number_or_zero<int>(field(52)));
  }
  return process;
}

std::vector<ProcessStat> ProcFs::descendants(pid_t ancestor) const {
  // Where the kernel does not list children, every process on the host has to be read.
  const bool listed = exists(strf("/proc/{0}/task/{0}/children", ancestor));
  std::multimap<pid_t, ProcessStat> by_parent;
  if (!listed) {
    for (const pid_t pid : pids()) {
      if (const auto process = stat(pid)) by_parent.emplace(process->parent, *process);
    }
  }
  std::vector<ProcessStat> found;
  const auto add_children = [&](pid_t parent) {
    for (auto [child, end] = by_parent.equal_range(parent); child != end; ++child) {
      found.push_back(child->second);
    }
    if (!listed) return;
    for (const std::string& thread : list_directory(strf("{}/proc/{}/task", root_, parent))) {
      const std::string children = read(parent, strf("task/{}/children", thread));
      for (const std::string_view child : words(children)) {
        const auto process = stat(number_or_zero<pid_t>(child));
        if (process && process->parent == parent) found.push_back(*process);
      }
    }
  };
  add_children(ancestor);
  for (size_t next = 0; next < found.size();) add_children(found[next++].pid);
  return found;
}

std::string ProcFs::command(const ProcessStat& process) const {
  std::string line = read(process.pid, "cmdline").substr(0, 80);
  std::ranges::replace(line, '\0', ' ');
  return trim(line).empty() ? process.name : std::string(trim(line));
}

bool ProcFs::has_argument(pid_t pid, std::string_view argument) const {
  const std::string arguments = read(pid, "cmdline");
  return std::ranges::count(split(arguments, '\0'), argument) > 0;
}

bool ProcFs::has_variable(pid_t pid, std::string_view assignment) const {
  const std::string environment = read(pid, "environ");
  return std::ranges::count(split(environment, '\0'), assignment) > 0;
}

ResidentMemory ProcFs::resident(pid_t pid) const {
  const std::string text = read(pid, "statm");
  const auto pages = words(text);
  if (pages.size() < 3) return {};
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  const uint64_t total = number_or_zero(pages[1]) * page;
  return {.total = total, .anonymous = total - std::min(total, number_or_zero(pages[2]) * page)};
}

std::optional<uint64_t> ProcFs::proportional_memory(pid_t pid) const {
  const auto kibibytes = keyed_number(read(pid, "smaps_rollup"), "Pss:");
  return kibibytes ? std::optional(*kibibytes * kib) : std::nullopt;
}

uint64_t ProcFs::io_bytes(pid_t pid) const {
  const std::string text = read(pid, "io");
  uint64_t total = 0;
  for (const char* key : {"rchar:", "wchar:", "read_bytes:"}) {
    total += keyed_number(text, key).value_or(0);
  }
  return total;
}

std::vector<std::string> ProcFs::files_open(pid_t pid, std::string_view prefix) const {
  std::vector<std::string> paths;
  const fs::path descriptors = strf("{}/proc/{}/fd", root_, pid);
  for (const std::string& fd : list_directory(descriptors)) {
    std::error_code gone;
    std::string path = fs::read_symlink(descriptors / fd, gone);
    if (path.starts_with(prefix)) paths.push_back(std::move(path));
  }
  return paths;
}

std::vector<uint64_t> ProcFs::inodes_held(pid_t pid, std::string_view folder) const {
  std::vector<uint64_t> inodes;
  // Descriptors first: a segment is mapped before it is closed, so one of the two shows it.
  for (const std::string& path : files_open(pid, folder)) {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0) inodes.push_back(status.st_ino);
  }
  const std::string maps = read(pid, "maps");
  for (const std::string_view line : lines(maps)) {
    if (line.substr(std::min(line.find('/'), line.size())).starts_with(folder)) {
      inodes.push_back(number_or_zero(words(line).at(4)));
    }
  }
  return inodes;
}

}  // namespace drover
