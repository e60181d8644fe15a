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
#include "launcher/report/page.hpp"

namespace drover::launcher {
namespace {

std::string last_lines(const fs::path& log) {
  constexpr size_t count = 60;
  constexpr off_t most_bytes = 32 * kib;
  const Fd file(open(log.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return "";
  const off_t end = lseek(file.get(), 0, SEEK_END);
  const off_t begin = std::max(start_of_last_lines(file.get(), count), end - most_bytes);
  std::string text(most_bytes, 0);
  lseek(file.get(), begin, SEEK_SET);
  text.resize(read_some(file.get(), text, log.native()));
  return text;
}

/// The blamed process's log first, and then as many others as a person would look at.
std::vector<std::pair<std::string, std::string>> read_logs(const RecordPaths& paths,
                                                           const Status& status) {
  constexpr size_t most = 16;
  std::vector<std::string> names{launcher_log};
  for (const Listed& process : status.planned.processes) names.push_back(process.name);
  if (status.ended && status.ended->verdict) {
    std::ranges::stable_partition(names, [blamed = status.ended->verdict->process](
                                             const std::string& name) { return name == blamed; });
  }
  std::vector<std::pair<std::string, std::string>> logs;
  for (const std::string& name : names) {
    if (logs.size() == most) break;
    if (std::string text = last_lines(paths.log(name)); !text.empty())
      logs.emplace_back(name, std::move(text));
  }
  return logs;
}

/// Only an earlier report or an empty file may be overwritten.
bool may_replace(const fs::path& path) {
  std::string start(page_opening.size(), 0);
  return fs::is_regular_file(fs::symlink_status(path)) &&
         (read_some(open_file(path, O_RDONLY).get(), start, path.native()) == 0 ||
          start == page_opening);
}

std::string page_of(const RecordPaths& paths) {
  show(2, describe_outage(open_job(paths)->refresh(JobHandle::Detail::logs)));
  ReportData report_data;
  report_data.status = RecordReader(paths, [&](const Entry& entry) {
                         report_data.entries.push_back(entry);
                       }).refresh();
  report_data.logs = read_logs(paths, report_data.status);
  return make_page(report_data);
}

}  // namespace

int report_command(const std::vector<std::string>& jobs, const std::string& out) {
  const RecordPaths first = find_job(jobs.at(0));
  const std::string page =
      jobs.size() == 1 ? page_of(first) : make_comparison_page(read_jobs(jobs));
  const std::string stem = jobs.size() == 1 ? first.directory.filename().native() : "comparison";
  if (out == "-") {
    write_all(1, page, "to stdout");
    return exit_code::succeeded;
  }
  const std::string file = out.empty() ? stem + ".html" : out;
  if (path_exists(file) && !may_replace(file)) {
    fail("{} is already there, and is not a report; name another file with --out, or - for stdout",
         file);
  }
  write_file(fs::absolute(file), page);
  show(1, printable(file) + "\n");
  return exit_code::succeeded;
}

}  // namespace drover::launcher
