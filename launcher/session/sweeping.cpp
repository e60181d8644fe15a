#include "launcher/session/sweeping.hpp"

#include "launcher/plan/fingerprint.hpp"
#include "launcher/record/claim.hpp"
#include "launcher/record/writer.hpp"
#include "launcher/session/outputs.hpp"
#include "launcher/session/results.hpp"
#include "launcher/session/visits.hpp"

namespace drover::launcher {

Task<std::optional<std::string>> sweep_host(Dialer& dialer, HostSpec spec, std::string job,
                                            bool patient, std::vector<std::string> paths) {
  Remote remote(dialer, std::move(spec));
  std::optional<std::string> failure;
  try {
    co_await remote.sweep(job, patient);
    if (!paths.empty()) co_await remote.measure(paths, true);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  remote.close();
  if (failure && co_await swept_by_scheduler(dialer.loop(), dialer.access())) failure.reset();
  co_return failure;
}

std::vector<std::string> partial_results(const Status& status) {
  const Created& job = status.created;
  if (job.output.empty()) return {};
  std::vector<std::string> paths{
      strf("{}/{}/{}", job.access.scratch, protocol::outgoing_directory, job.job)};
  if (!job.shards.empty() && status.state() != JobState::succeeded) {
    paths.push_back(job.shards + "/" + job.job);
  }
  return paths;
}

void remove_drafts(const Created& job) {
  if (!job.output.empty()) remove_tree(download_dir_of(job.output, job.job));
  if (!job.results.empty()) remove_tree(outputs_draft(job.results));
  if (!job.out.empty()) Claim::remove_if_abandoned(Claim::for_output(job.out));
  Claim::remove_if_abandoned(Claim::for_checkpoints(job.lineage.directory(job.job)));
}

std::vector<std::string> sweep_job(const RecordPaths& paths, const Status& status, bool now) {
  const Created& job = status.created;
  const std::vector<std::string> partial = partial_results(status);
  // Results outlast the processes, so a host that was cleared may have some.
  const bool unfetched = is_prediction(job.settings) ? status.state() != JobState::succeeded
                                                     : !status.ended && !partial.empty();
  const std::vector<HostSpec> hosts = unfetched ? status.all_hosts() : status.uncleared_hosts();
  // Once one host has stopped, the others cannot finish a checkpoint.
  const bool patient = !now && status.no_host_cleared();
  const auto failures = visit_hosts(
      job.access, job.machine, hosts.size(), [&](Dialer& dialer, size_t host) -> Task<> {
        const auto failure = co_await sweep_host(dialer, hosts[host], job.job, patient, partial);
        if (failure) throw Error(*failure);
      });

  std::vector<std::string> doubts;
  for (size_t host = 0; host < hosts.size(); ++host) {
    if (failures.contains(host)) {
      doubts.push_back(
          strf("cannot confirm that {} is clean: {}", hosts[host].name, failures.at(host)));
    } else if (status.over() && status.in_doubt(hosts[host])) {
      EventLog(paths.events())
          .append({.time = wall_time(), .fact = HostCleared{hosts[host].number}});
    }
  }
  if (status.over() && job.coordinator.empty()) remove_drafts(job);
  return doubts;
}

}  // namespace drover::launcher
