#include "launcher/job/host_reports.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/job/process_messages.hpp"
#include "launcher/job/stalls.hpp"

namespace drover::launcher {

namespace {

using Readiness = ProcessTraits::Readiness;

std::string name_all(const std::vector<protocol::Descendant>& processes) {
  std::vector<std::string> names;
  names.reserve(processes.size());
  for (const protocol::Descendant& process : processes) {
    names.push_back(strf("pid {} ({})", process.pid, printable(process.command)));
  }
  return listed(names, 4);
}

struct ReportHandler {
  void operator()(const protocol::Hello& hello) const {
    job.hosts.greet(host, hello);
    job.actions.send(host, prepare_order(job.plan(), job.identity, host));
  }

  void operator()(const protocol::Prepared& prepared) const {
    job.hosts[host].memory = prepared.memory;
    if (auto* checking = lifecycle.in<Checking>())
      lifecycle.continue_preflight(checking->preflight.note(host, prepared));
  }

  void operator()(const protocol::Probed& probed) const {
    if (auto* checking = lifecycle.in<Checking>())
      lifecycle.continue_preflight(checking->preflight.note(host, probed));
  }

  void operator()(const protocol::Started& started) const {
    job.actions.record(ProcessStarted{.process = started.process, .pid = started.pid});
    if (job.plan().processes[started.process].traits.readiness == Readiness::started)
      lifecycle.arrive(started.process, {.gate = protocol::Gate::connected});
  }

  void operator()(const protocol::Output& /*output*/) const {}
  void operator()(protocol::Measured measured) const {
    const PlannedProcess& process = job.plan().processes[measured.process];
    if (process.role != protocol::Role::trainer || process.number > 0) {
      for (protocol::Measurement& value : measured.values) value.name += "/" + process.name;
    }
    // Many ranks must not flood the record, or crowd out the first.
    std::erase_if(measured.values, [&](const protocol::Measurement& value) {
      if (process.number == 0 || job.metric_names.contains(value.name)) return false;
      return job.metric_names.size() == 64 || !job.metric_names.insert(value.name).second;
    });
    if (!measured.values.empty()) job.actions.record(MetricsReported{std::move(measured.values)});
  }

  void operator()(const protocol::Relay& relay) const { handle_message(job, lifecycle, relay); }
  void operator()(const protocol::Waits& waits) const { note_waits(job, lifecycle, host, waits); }

  void operator()(const protocol::Heartbeat& heartbeat) const {
    job.hosts[host].memory = heartbeat.memory;
    if (lifecycle.is<Checking>()) return;
    for (const protocol::ProcessSnapshot& process : heartbeat.processes) {
      job.attempt->watchdog.observe(process, job.now);
      // A trainer of the user's may be waiting for this one's work.
      if (!job.plan().processes[process.process].traits.is_user_code &&
          (process.cpu > 0.1 || process.state == 'D'))
        job.attempt->hangs.note_work(job.now);
      if (process.asked_to_stop) stops.terminate(job.plan().where(process.process));
      note_connections(process);
    }
    if (lifecycle.is<TearingDown>()) return;
    for (std::string& warning : job.attempt->forecast.observe(host, heartbeat, job.now))
      job.actions.warn(std::move(warning));
  }

  void note_connections(const protocol::ProcessSnapshot& process) const {
    Attempt& attempt = *job.attempt;
    const PlannedProcess& planned = attempt.plan.processes[process.process];
    if (planned.traits.readiness != Readiness::connected || attempt.barrier.open()) return;
    // Importing and loading are slow and silent.
    if (process.cpu > 0.1) attempt.watchdog.progress(job.now);
    const int needed =
        planned.role == protocol::Role::server ? 1 : attempt.plan.hosts.back().servers.end;
    if (std::ssize(process.servers) >= needed && !attempt.barrier.has_arrived(process.process))
      lifecycle.arrive(process.process, {.gate = protocol::Gate::connected});
  }

  void operator()(const protocol::Forwarded& answer) const {
    if (answer.unhandled.empty()) return;
    job.actions.warn(strf("{} was not sent to {}, which would die of it for lack of a handler",
                          signal_name(answer.signal), job.plan().process_names(answer.unhandled)));
  }

  void operator()(protocol::Exited end) const {
    if (lifecycle.is<Regrouping>()) return;
    Attempt& attempt = *job.attempt;
    const Plan& plan = attempt.plan;
    end.premature = plan.processes[end.process].traits.passes_gates() &&
                    !attempt.reported.contains(end.process);
    attempt.watchdog.exited(end, job.now);
    attempt.hangs.exited(end.process);
    const protocol::Role role = plan.processes[end.process].role;
    if (role == protocol::Role::trainer) job.restarts.note_step(end.last.step.value_or(0));
    job.actions.record(ProcessExited{
        .process = end.process,
        .exit_code = end.status.code,
        .signal = end.status.signal ? std::optional(signal_name(*end.status.signal)) : std::nullopt,
        .step = role == protocol::Role::server ? std::nullopt : end.last.step,
        .peak_memory = end.last.peak_memory});

    if (lifecycle.ends_as(JobState::succeeded) ||
        (attempt.after_begun && role != protocol::Role::after &&
         plan.processes[end.process].traits.is_user_code)) {
      if (end.asked) {
        job.actions.warn(
            strf("{} lingered after the work was done, and was ended", plan.where(end.process)));
      } else if (!end.status.success() && !is_ordinary_end(plan, end)) {
        job.actions.warn(
            strf("{} {} after the work was done", plan.where(end.process), end.status.describe()));
      }
    } else if (!end.asked && is_ordinary_end(plan, end)) {
      attempt.incidents.emplace_back(end);
      if (role == protocol::Role::trainer || role == protocol::Role::after)
        lifecycle.finish(end.process);
    } else {
      lifecycle.fail(end);
    }
  }

  void operator()(const protocol::ChildLost& loss) const {
    const auto finding =
        examine_exhaustion(job.plan(), loss.process, std::nullopt, loss.circumstances);
    if (!finding || lifecycle.is<TearingDown>()) return;
    job.actions.warn(strf("{}: {}", finding->verdict.summary, finding->verdict.evidence.at(0)));
    job.attempt->watchdog.observe(loss, job.now);
  }

  /// Stops the whole job if a scheduler has signalled the supervisor, and returns whether it has.
  bool heed_scheduler(const protocol::Stopping& why) const {
    if (why.signal != SIGTERM || !job.spec->config.access.traits().scheduled) return false;
    stops.terminate("the supervisor on " + job.plan().host_name(host));
    return true;
  }

  void operator()(const protocol::Departing& departing) const {
    job.hosts[host].cut_off = true;
    // Unless the launcher gets a signal too, only that host is going, and the job is not over.
    if (!heed_scheduler(departing.why))
      lifecycle.save_and_fail(SupervisorExit{.host = host, .why = departing.why});
  }

  void operator()(const protocol::Stopping& why) const {
    const bool ordered = why.reason == protocol::StopReason::ordered;
    job.hosts[host].cut_off |= !ordered;
    job.hosts[host].took_stop = !lifecycle.is<Regrouping>() || !ordered;
    heed_scheduler(why);
    if (!ordered) lifecycle.fail(SupervisorExit{.host = host, .why = why});
  }

  void operator()(const protocol::Cleared& cleared) const {
    const std::string& name = job.hosts[host].spec.name;
    if (lifecycle.ends_as(JobState::succeeded) && !cleared.stragglers.empty()) {
      job.actions.warn(strf("on {}, {} lingered after the work was done, and {} ended", name,
                            name_all(cleared.stragglers),
                            cleared.stragglers.size() == 1 ? "was" : "were"));
    }
    if (!cleared.segments.empty())
      job.actions.notice(strf("removed {} from /dev/shm on {}", listed(cleared.segments, 4), name));
    const bool survivors = !cleared.survivors.empty();
    if (lifecycle.is<Regrouping>()) {
      lifecycle.regroup(host, survivors);
    } else if (!survivors) {
      job.hosts.clear(host);
    }
    if (survivors)
      job.hosts.give_up(host, job.now, "SIGKILL did not end " + name_all(cleared.survivors));
  }

  JobContext& job;
  Lifecycle& lifecycle;
  StopRequests& stops;
  size_t host;
};

}  // namespace

void handle_report(JobContext& job, Lifecycle& lifecycle, StopRequests& stops, size_t host,
                   const protocol::Report& report) {
  std::visit(ReportHandler{job, lifecycle, stops, host}, report);
}

}  // namespace drover::launcher
