// `status` and `compare`.

#include <thread>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/coordinator/job_handle.hpp"
#include "launcher/display/descriptions.hpp"

namespace drover::launcher {
namespace {

std::string all_jobs(JobDirectory& directory, bool json) {
  std::vector<Status> jobs;
  for (const RecordPaths& paths : list_jobs()) {
    try {
      jobs.push_back(directory.open(paths)->refresh(JobHandle::Detail::state));
    } catch (const Error& error) {
      show(2,
           describe_notice("drover", error.what()));  // One damaged record must not hide the rest.
    }
  }
  return json ? to_json(jobs) : describe_jobs(jobs);
}

}  // namespace

int status_command(const std::string& job, bool json, bool watch, bool all) {
  const Terminal terminal(1);
  JobDirectory directory;
  const auto handle = job.empty() ? nullptr : directory.open(find_job(job));
  for (;; std::this_thread::sleep_for(1s)) {
    const Status* status = handle ? &handle->refresh(JobHandle::Detail::state) : nullptr;
    std::string text;
    if (status == nullptr) {
      text = all_jobs(directory, json);
    } else {
      text =
          json ? to_json(*status) : describe_job(*status, terminal, all ? Rows::all : Rows::folded);
    }
    const bool last = !watch || (status != nullptr && status->over());
    if (watch && terminal.redraws()) {
      text.insert(0, "\x1b[H\x1b[J");
    } else if (!last) {
      text += '\n';
    }
    write_all(1, text, "to stdout");
    if (last) return exit_code::succeeded;
  }
}

int compare_command(const std::vector<std::string>& jobs, bool json) {
  const std::vector<Status> all = read_jobs(jobs);
  write_all(1, json ? comparison_json(all) : describe_comparison(all), "to stdout");
  return exit_code::succeeded;
}

}  // namespace drover::launcher
