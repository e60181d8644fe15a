#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/coordinator/job_handle.hpp"
#include "launcher/display/descriptions.hpp"

namespace drover::launcher {
namespace {

constexpr off_t piece = 65536;

/// One process's log, read in bounded memory.
struct LogFile {
  Fd file;
  std::string unfinished;

  /// `last` applies only to the lines that the log has at the first call.
  void print(const fs::path& path, const std::string& process, const std::optional<size_t>& last,
             bool complete) {
    if (!file) {
      file = Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
      if (!file && errno != ENOENT) fail_errno("cannot read {}", path.native());
      if (!file) return;
      lseek(file.get(), last ? start_of_last_lines(file.get(), *last) : 0, SEEK_SET);
    }
    std::vector<char> buffer(piece);
    // Read only up to the current end, so that a busy process does not hide the others.
    const off_t from = lseek(file.get(), 0, SEEK_CUR);
    off_t left = lseek(file.get(), 0, SEEK_END) - from;
    lseek(file.get(), from, SEEK_SET);
    while (left > 0) {
      const size_t count = read_some(file.get(), buffer, path.native());
      left = count == 0 ? 0 : left - static_cast<off_t>(count);
      unfinished.append(buffer.data(), count);
      const size_t whole = unfinished.rfind('\n') + 1;
      write_all(1, label_lines(process, std::string_view(unfinished).substr(0, whole)),
                "to stdout");
      unfinished.erase(0, whole);
    }
    if (complete) write_all(1, label_lines(process, unfinished), "to stdout");
  }
};

/// Each of `wanted` is a process's name, a role's, or "launcher". Empty means every log.
std::vector<std::string> choose_logs(const Status& status, const std::vector<std::string>& wanted) {
  std::vector<std::string> all = status.logged_processes;
  all.emplace_back(launcher_log);
  if (wanted.empty()) return all;
  std::vector<std::string> chosen;
  for (const std::string& word : wanted) {
    const auto matches = [&](const std::string& name) {
      return name == word || name.starts_with(word + "-");
    };
    if (std::ranges::none_of(all, matches)) {
      fail("job {} has no process {}; it has {}", status.created.job, in_quotes(word),
           listed(all, 12));
    }
    std::ranges::copy_if(all, std::back_inserter(chosen), [&](const std::string& name) {
      return matches(name) && std::ranges::count(chosen, name) == 0;
    });
  }
  return chosen;
}

}  // namespace

int logs_command(const LogsRequest& request) {
  raise_descriptor_limit();
  const RecordPaths paths = find_job(request.job);
  const auto job = open_job(paths);
  std::map<std::string, LogFile> files;
  for (bool first = true;; first = false) {
    const Status& status =
        first ? job->refresh(JobHandle::Detail::logs) : job->follow(JobHandle::Detail::logs);
    if (first && !job->is_done()) show(2, describe_outage(status));
    const bool over = request.follow ? job->is_done() : status.over();
    for (const std::string& process : choose_logs(status, request.processes)) {
      files[process].print(paths.log(process), process, first ? request.last : std::nullopt, over);
    }
    if (over || !request.follow) return exit_code::succeeded;
  }
}

}  // namespace drover::launcher
