#include "launcher/coordinator/handover.hpp"

#include <unistd.h>

#include "base/exit_code.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "launcher/display/descriptions.hpp"
#include "launcher/plan/artifacts.hpp"
#include "launcher/record/writer.hpp"
#include "launcher/session/job_run.hpp"

namespace drover::launcher {
namespace {

coordinator::Handover pack(const Coordinator& coordinator, const JobSpec& spec) {
  coordinator::Handover job{.config = spec.config,
                            .runtime = spec.runtime,
                            .model = spec.model,
                            .inference = spec.inference,
                            .snapshot = {.store = spec.snapshot.store},
                            .scripts = spec.scripts,
                            .partition = spec.partition,
                            .coordination = {.host = coordinator.name()},
                            .lineage = spec.lineage,
                            .choices = spec.choices};
  job.config.access = access_on_coordinator(spec.config);
  return job;
}

std::map<std::string, std::string> attachments_of(const JobSpec& spec) {
  return {{coordinator::manifest_name, spec.manifest_text},
          {coordinator::listing_name, spec.listing ? *spec.listing : ""}};
}

/// The verdict, if the coordinator cannot reach every host and spare by itself.
std::optional<Verdict> check_reach(Coordinator& coordinator, const Config& config) {
  Errands errands{.access = access_on_coordinator(config)};
  for (const auto* hosts : {&config.hosts, &config.spares}) {
    for (const HostSpec& host : *hosts) errands.all.push_back({.host = host});
  }
  const std::vector<ErrandOutcome> outcomes = coordinator.run_errands(errands);
  Verdict verdict{.cause = protocol::Cause::unreachable};
  std::vector<std::string> failed;
  std::map<std::string, std::vector<std::string>> by_failure;
  for (size_t at = 0; at < outcomes.size(); ++at) {
    if (outcomes[at].failure.empty()) continue;
    failed.push_back(errands.all[at].host.name);
    by_failure[outcomes[at].failure].push_back(failed.back());
    if (failed.size() == 1)
      verdict.advice = strf("on {}, {}", coordinator.name(), outcomes[at].advice);
  }
  if (failed.empty()) return std::nullopt;
  verdict.host = failed[0];
  verdict.summary =
      strf("the coordinator {} cannot reach {}", coordinator.name(), brief_hosts(failed));
  for (const auto& [failure, hosts] : by_failure)
    verdict.evidence.push_back(strf("{}: {}", brief_hosts(hosts), failure));
  if (!config.access.traits().scheduled) {
    verdict.advice += strf(
        "\n{} uses its own SSH configuration and keys: this machine's are not copied, and a "
        "forwarded agent would go away with it",
        coordinator.name());
  }
  return verdict;
}

/// A snapshot that cannot be made ends the job only if some host turns out to need it.
void send_workspace(Coordinator& coordinator, const JobSpec& spec, coordinator::Handover& job) {
  if (spec.snapshot.directory.empty()) return;
  const std::string destination = strf("{}/{}", coordinator::snapshots_directory, job.job);
  try {
    coordinator.send_snapshot(spec, destination);
    job.snapshot.directory = destination;
    job.snapshot.is_snapshot = true;
  } catch (const HostError& error) {
    if (error.cause != protocol::Cause::bad_data || spec.config.sync == protocol::Sync::all) throw;
    job.snapshot.refusal = error.what();
    show(2, "drover: no snapshot can be made, so each host and spare needs its own workspace\n");
  }
}

void record_refusal(const RecordPaths& paths, Verdict verdict) {
  Ended ended{.state = JobState::failed,
              .exit_code = exit_code::never_started,
              .leftovers = "nothing is left running"};
  verdict.aftermath = ended.leftovers;
  ended.verdict = std::move(verdict);
  write_file(paths.contact(), to_text(Contact{.launcher_done = true, .has_logs = true}));
  EventLog(paths.events()).append({.time = wall_time(), .fact = std::move(ended)});
}

Fd begin_record(const Coordinator& coordinator, const JobSpec& spec, const std::string& job) {
  Created created = describe_job(spec, job);
  created.hosts.clear();
  created.machine = host_name();
  created.pid = getpid();
  Coordinated coordinated{.address = coordinator.address(),
                          .reconnect = spec.config.timeouts.reconnect,
                          .staged = copy_paths(spec)};
  std::ranges::move(coordinator.program_paths(), std::back_inserter(coordinated.staged));
  coordinated.staged.push_back(strf("{}/{}", coordinator::snapshots_directory, job));
  coordinated.staged.push_back(strf("{}/jobs/{}", coordinator::state_directory, job));
  return begin_mirror(created, coordinated);
}

}  // namespace

RecordPaths hand_over(Coordinator& coordinator, const JobSpec& spec, const std::string& job,
                      const std::vector<EpochDone>& history) {
  const Fd lock = begin_record(coordinator, spec, job);
  RecordPaths paths{jobs_directory() / job};
  coordinator::Handover order = pack(coordinator, spec);
  order.job = job;
  order.history = history;
  order.coordination.first_entry = read_file(paths.events());
  std::optional<Verdict> verdict;
  bool is_sent = false;
  try {
    verdict = check_reach(coordinator, spec.config);
    if (!verdict) {
      send_workspace(coordinator, spec, order);
      order.coordination.copies = coordinator.send_artifacts(spec);
      is_sent = true;
      coordinator.hand_over(order, attachments_of(spec));
    }
  } catch (const HostError& error) {
    if (is_sent && error.transient) return paths;  // The job may be running.
    verdict = {.cause = error.cause,
               .host = coordinator.name(),
               .summary = strf("it cannot be handed to {}: {}", coordinator.name(), error.what()),
               .advice = error.advice};
  } catch (const Error& error) {
    verdict = {.cause = protocol::Cause::preflight,
               .host = coordinator.name(),
               .summary = error.what(),
               .advice = "mend that, and launch again"};
  }
  if (verdict) record_refusal(paths, std::move(*verdict));
  return paths;
}

CheckReport check_on(Coordinator& coordinator, const JobSpec& spec, bool json) {
  coordinator::Handover order = pack(coordinator, spec);
  order.json = json;
  const coordinator::Done done = coordinator.hand_over(order, attachments_of(spec));
  return {.text = join(done.lines, ""), .exit_code = done.exit_code};
}

}  // namespace drover::launcher
