#include "launcher/coordinator/job_handle.hpp"

#include <thread>

#include "base/terminal.hpp"
#include "launcher/coordinator/mirrored_job.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/record/writer.hpp"
#include "launcher/session/outputs.hpp"
#include "launcher/session/sweeping.hpp"

namespace drover::launcher {
namespace {

/// A job whose launcher writes the record that is read here.
class LocalJob final : public JobHandle {
 public:
  using JobHandle::JobHandle;

  const Status& refresh(Detail /*detail*/) override {
    const Status& status = reader_.refresh();
    // The launcher stays a moment longer, for job.on_exit.
    done_ = status.over() && !reader_.launcher_holds_lock();
    return status;
  }

  const Status& follow(Detail detail) override {
    if (std::exchange(is_following_, true) && !done_) std::this_thread::sleep_for(30ms);
    return refresh(detail);
  }

  bool request_stop(bool now) override {
    launcher::request_stop(paths_, now);
    return true;
  }

  std::vector<std::string> sweep(bool now) override {
    return sweep_job(paths_, reader_.refresh(), now);
  }

  std::vector<std::string> fetch(bool /*again*/) override {
    return fetch_outputs(paths_, reader_.refresh());
  }

 private:
  bool is_following_ = false;
};

}  // namespace

std::optional<Coordinated> read_coordinated(const RecordPaths& paths) {
  if (!path_exists(paths.coordinated())) return std::nullopt;
  try {
    return parse_coordinated(read_file(paths.coordinated()));
  } catch (const Error& error) {
    throw error.within(paths.coordinated().native());
  }
}

std::unique_ptr<JobHandle> open_job(const RecordPaths& paths,
                                    std::shared_ptr<Coordinator> coordinator) {
  std::unique_ptr<JobHandle> job;
  if (const auto coordinated = read_coordinated(paths)) {
    if (!coordinator) coordinator = std::make_shared<Coordinator>(coordinated->address);
    job = std::make_unique<MirroredJob>(paths, std::move(coordinator), coordinated->reconnect);
  } else {
    job = std::make_unique<LocalJob>(paths);
  }
  job->print = [](std::string_view text) { show(2, text); };
  return job;
}

std::vector<Status> read_jobs(const std::vector<std::string>& names) {
  JobDirectory directory;
  std::vector<Status> jobs;
  for (const std::string& name : names) {
    jobs.push_back(directory.open(find_job(name))->refresh(JobHandle::Detail::state));
    show(2, describe_outage(jobs.back()));
  }
  return jobs;
}

std::shared_ptr<Coordinator> JobDirectory::coordinator_at(const CoordinatorAddress& address) {
  auto& coordinator = coordinators_[to_text(Coordinated{.address = address})];
  if (!coordinator) coordinator = std::make_shared<Coordinator>(address);
  return coordinator;
}

std::unique_ptr<JobHandle> JobDirectory::open(const RecordPaths& paths) {
  const auto coordinated = read_coordinated(paths);
  return open_job(paths, coordinated ? coordinator_at(coordinated->address) : nullptr);
}

}  // namespace drover::launcher
