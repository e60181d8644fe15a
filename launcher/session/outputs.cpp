#include "launcher/session/outputs.hpp"

#include <deque>
#include <functional>

#include "launcher/record/claim.hpp"
#include "launcher/record/writer.hpp"
#include "launcher/session/downloads.hpp"
#include "launcher/session/visits.hpp"

namespace drover::launcher {
namespace {

/// One host's files, on their way.
class HostOutputs {
 public:
  HostOutputs(Remote& remote, const Created& job, const fs::path& directory)
      : remote_(&remote),
        scratch_(job.access.scratch),
        folder_(strf("{}/{}.{}", protocol::outputs_directory, job.job, remote.host().number)),
        directory_(directory),
        draft_(outputs_draft(directory) / std::to_string(remote.host().number)) {}

  Task<> download() {
    constexpr int most_tries = 3;
    // Files that an earlier try has put in place must not arrive a second time.
    const fs::path mark = draft_.native() + ".whole";
    if (path_exists(mark)) co_return;
    for (int tries = 1; tries <= most_tries; ++tries) {
      if (remote_->is_closed()) remote_ = (redialled_ = remote_->redial()).get();
      try {
        co_await download_tree(*remote_, Tree::outputs, folder_, draft_);
        if (path_exists(draft_)) write_file(mark, "");
        failure.clear();
        co_return;
      } catch (const HostError& error) {
        note(error);
        if (!error.transient || !remote_->was_connected()) co_return;
        remote_->close();
      } catch (const std::exception& error) {
        note(error);
        co_return;
      }
    }
  }

  /// Returns the number of files.
  uint64_t put_in_place() {
    try {
      const size_t files = failure.empty() ? protocol::list_files(draft_).size() : 0;
      if (files > 0) merge_into(draft_, directory_, remote_->host().name);
      return files;
    } catch (const std::exception& error) {
      note(error);
      return 0;
    }
  }

  Task<> remove_from_host() {
    const std::vector<std::string> paths{scratch_ + "/" + folder_};
    try {
      if (failure.empty()) co_await remote_->measure(paths, true);
    } catch (const HostError& error) {
      note(error);
    }
    if (redialled_) redialled_->close();
  }

  std::string failure;

 private:
  void note(const std::exception& error) {
    const bool is_remote = dynamic_cast<const HostError*>(&error) != nullptr;
    failure = strf("the outputs are still on {}, in {}/{}: {}{}", remote_->host().name, scratch_,
                   folder_, is_remote ? "" : strf("on {}, ", host_name()), error.what());
  }

  Remote* remote_;
  std::unique_ptr<Remote> redialled_;
  std::string scratch_;
  std::string folder_;
  fs::path directory_;
  fs::path draft_;
};

Task<> for_all(Loop& loop, std::span<HostOutputs> hosts, Task<> (HostOutputs::*step)()) {
  size_t pending = hosts.size();
  Signal done(loop);
  const auto run = [&](HostOutputs& host) -> Task<> {
    Task<> work = std::invoke(step, host);
    co_await std::move(work);
    if (--pending == 0) done.notify();
  };
  for (HostOutputs& host : hosts) start(loop, run(host));
  while (pending > 0) co_await done.wait();
}

}  // namespace

fs::path outputs_draft(const fs::path& directory) {
  return directory.parent_path() / strf(".{}.outputs", directory.filename().native());
}

Task<OutputsOutcome> collect_outputs(Loop& loop, std::vector<Remote*> hosts, Created job,
                                     fs::path directory) {
  std::vector<HostOutputs> all;
  all.reserve(hosts.size());
  for (Remote* host : hosts) all.emplace_back(*host, job, directory);
  co_await for_all(loop, all, &HostOutputs::download);
  OutputsOutcome outcome;
  for (HostOutputs& host : all) outcome.files += host.put_in_place();
  co_await for_all(loop, all, &HostOutputs::remove_from_host);
  for (const HostOutputs& host : all) {
    if (!host.failure.empty()) outcome.failures.push_back(host.failure);
  }
  if (outcome.failures.empty()) remove_tree(outputs_draft(directory));
  co_return outcome;
}

OutputsOutcome download_outputs(const Created& job, const Access& access,
                                std::span<const HostSpec> hosts, const fs::path& directory) {
  OutputsOutcome outcome;
  const auto failures = visit_hosts(access, job.machine, 1, [&](Dialer& dialer, size_t) -> Task<> {
    std::deque<Remote> remotes;
    std::vector<Remote*> all;
    all.reserve(hosts.size());
    for (const HostSpec& host : hosts) all.push_back(&remotes.emplace_back(dialer, host));
    outcome = co_await collect_outputs(dialer.loop(), all, job, directory);
    for (Remote& remote : remotes) remote.close();
  });
  for (const auto& [at, failure] : failures) outcome.failures.push_back(failure);
  return outcome;
}

std::vector<std::string> fetch_outputs(const RecordPaths& paths, const Status& status) {
  const Created& job = status.created;
  const fs::path directory = results_here(paths, job);
  OutputsOutcome outcome;
  if (status.may_have_outputs()) {
    const Claim claim(paths.directory / "fetching",
                      "another command is fetching this job's outputs");
    outcome = download_outputs(job, job.access, status.all_hosts(), directory);
    const OutputsFetched fact{.files = outcome.files, .complete = outcome.failures.empty()};
    EventLog(paths.events()).append({.time = wall_time(), .fact = fact});
  }
  if (!status.ended && !job.results.empty() && !path_exists(directory / "metrics.json"))
    keep_metrics(status, directory);
  return outcome.failures;
}

void keep_metrics(const Status& status, const fs::path& directory) {
  if (status.epochs.empty() && status.reported.empty()) return;
  make_directories(directory);
  const bool taken = path_exists(directory / "metrics.json");  // By one of its outputs.
  write_file(directory / (taken ? "metrics.drover.json" : "metrics.json"), metrics_json(status));
}

}  // namespace drover::launcher
