// `status` and `wait`. They read the record alone, so they work wherever it can be seen.

#include <thread>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/record/reader.hpp"

namespace drover::launcher {
namespace {

std::string all_jobs(bool json) {
  std::vector<Status> jobs;
  for (RecordPaths& paths : list_jobs()) {
    try {
      jobs.push_back(RecordReader(std::move(paths)).refresh());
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
  std::optional<RecordReader> reader;
  if (!job.empty()) reader.emplace(find_job(job));
  for (;; std::this_thread::sleep_for(1s)) {
    const Status* status = reader ? &reader->refresh() : nullptr;
    std::string text;
    if (status == nullptr) {
      text = all_jobs(json);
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

int wait_command(const std::string& job) {
  RecordReader reader(find_job(job));
  // The launcher stays a moment longer, for job.on_exit.
  while (!reader.refresh().over() || reader.launcher_holds_lock()) {
    std::this_thread::sleep_for(50ms);
  }
  const Status& status = reader.refresh();
  const int fd = status.state() == JobState::succeeded ? 1 : 2;
  show(fd, describe_ending(status, Terminal(fd)));
  return status.exit_code();
}

}  // namespace drover::launcher
