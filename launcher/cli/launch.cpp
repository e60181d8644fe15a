#include "launcher/cli/launch.hpp"

#include "base/text.hpp"
#include "launcher/cli/attach.hpp"
#include "launcher/cli/load_spec.hpp"
#include "launcher/coordinator/handover.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/record/resume.hpp"
#include "launcher/record/writer.hpp"
#include "launcher/session/job_run.hpp"
#include "launcher/session/results.hpp"

namespace drover::launcher {
namespace {

/// Brings up to date the mirrors of the jobs that `--resume` may mean.
void refresh_candidates(const std::string& job, const std::string& name) {
  JobDirectory directory;
  for (const RecordPaths& paths :
       job == "auto" || job == "last" ? list_jobs() : std::vector{find_job(job)}) {
    try {
      if (path_exists(paths.coordinated()) &&
          (job != "auto" || RecordReader(paths).refresh().created.name == name))
        directory.open(paths)->refresh(JobHandle::Detail::state);
    } catch (const Error&) {
      continue;  // `drover status` names a damaged record.
    }
  }
}

/// Only a job's hosts can tell whether a coordinator that is out of reach still runs it. If not,
/// they are fenced, in case it comes back. They are reached as the new job reaches its own.
std::vector<std::string> take_over(const Status& earlier, const Config& config,
                                   Coordinator* coordinator) {
  const Created& job = earlier.created;
  const auto by_ssh = [](const Access& access) {
    return !access.traits().one_machine && !access.traits().scheduled;
  };
  if (job.access.traits().one_machine) return {};
  Errands errands{.access = coordinator != nullptr ? access_on_coordinator(config) : config.access};
  if (!by_ssh(job.access) || !by_ssh(errands.access)) {
    errands.access = job.access;
    errands.access.own_host.clear();
  }
  errands.access.scratch = job.access.scratch;
  const auto run = [&] {
    return coordinator != nullptr ? coordinator->run_errands(errands) : run_errands(errands);
  };
  for (const HostSpec& host : earlier.uncleared_hosts())
    errands.all.push_back({.host = host, .awaited = {job.job}});
  std::vector<std::string> doubts;
  for (const bool is_first : {true, false}) {
    const std::vector<ErrandOutcome> outcomes = run();
    std::vector<Errand> next;
    for (size_t at = 0; at < outcomes.size(); ++at) {
      const HostSpec& host = errands.all[at].host;
      if (outcomes[at].still_running) {
        fail(
            "job {0} still runs on {1}, or is writing its last checkpoint; try again later, or "
            "`drover kill {0}` stops it",
            job.job, host.name);
      }
      if (!outcomes[at].failure.empty()) {
        doubts.push_back(
            strf("cannot confirm that {} is clean: {}", host.name, outcomes[at].failure));
      } else if (is_first) {
        next.push_back({.host = host, .fenced = {job.job}, .swept = {job.job}, .patient = true});
      }
    }
    errands.all = std::move(next);
  }
  return doubts;
}

/// The hosts of a job that has lost its launcher may still be writing its last checkpoint.
void settle(const Status& earlier, const Config& config, Coordinator* coordinator) {
  if (earlier.ended && earlier.uncleared_hosts().empty()) return;
  show(2, describe_outage(earlier));
  show(2, strf("drover: making sure that {} has stopped on its hosts\n",
               printable(earlier.created.job)));
  for (const std::string& doubt : earlier.is_stale()
                                      ? take_over(earlier, config, coordinator)
                                      : open_job(find_job(earlier.created.job))->sweep(false))
    show(2, describe_notice("drover", doubt));
}

}  // namespace

int launch_command(const ClusterFile& file, bool detach, const std::string& job) {
  const OpenedFile opened = open_cluster_file(file);
  JobSpec spec = load_spec(opened);
  if (job.empty()) return launch(std::move(spec), opened.coordinator, detach);
  refresh_candidates(job, spec.config.name);
  const std::optional<Status> earlier = job == "auto" ? find_unfinished(spec) : find_ended(job);
  if (!earlier) {
    show(2, "drover: no unfinished job has this name and these settings; starting afresh\n");
    return launch(std::move(spec), opened.coordinator, detach);
  }
  for (const std::string& change : resume(spec, *earlier, job == "auto")) {
    show(2, describe_notice("drover", change));
  }
  if (spec.trains() && !earlier->saved_step()) {
    show(2, strf("drover: {} has no checkpoint on record; unless its hosts have one, training "
                 "starts afresh\n",
                 printable(earlier->created.job)));
  }
  return launch(std::move(spec), opened.coordinator, detach, earlier);
}

int launch(JobSpec spec, const std::shared_ptr<Coordinator>& coordinator, bool detach,
           const std::optional<Status>& earlier) {
  if (spec.workload->has_results()) prepare_output(spec.config.output);
  SupervisorBuild::load();  // Refuse a missing supervisor before a record is made.
  pack_job(spec);
  Detachment detachment;
  if (const auto code = detach && !coordinator ? detachment.begin() : std::nullopt) return *code;
  const auto output = claim_output(spec);
  const auto checkpoints = claim_checkpoints(spec);
  if (earlier) settle(*earlier, spec.config, coordinator.get());
  const std::string job = unused_job_id(spec.config.name, spec.config.output);
  const std::vector<EpochDone> history = earlier ? earlier->epochs : std::vector<EpochDone>();
  if (!coordinator) return run_job(std::move(spec), job, history, detachment);
  return attach(*open_job(hand_over(*coordinator, spec, job, history), coordinator),
                detach ? Attachment::until_running : Attachment::as_launcher);
}

}  // namespace drover::launcher
