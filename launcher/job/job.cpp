#include "launcher/job/job.hpp"

#include "base/format.hpp"
#include "launcher/job/host_reports.hpp"
#include "launcher/job/report_check.hpp"
#include "launcher/job/stalls.hpp"

namespace drover::launcher {

namespace {

using State = HostTable::State;

}  // namespace

std::vector<Action> Job::handle(const Event& event, Instant now) {
  if (lifecycle_.is<Closed>()) return {};
  // Nobody is to blame for a time in which the launcher could not listen.
  job_.now += std::min<Clock::duration>(now - std::exchange(real_now_, now), 1s);
  if (auto* closing = lifecycle_.in<Closing>()) {
    on_closing(event, *closing);
  } else {
    std::visit([this](const auto& held) { on(held); }, event);
  }
  lifecycle_.settle();
  return job_.actions.take();
}

std::optional<Instant> Job::next_tick() const {
  return lifecycle_.is<Closed>() ? std::nullopt : std::optional(real_now_ + tick_interval);
}

void Job::on(Tick /*unused*/) {
  const Instant now = job_.now;
  const Timeout& limit = job_.spec->config.timeouts.host;
  const Timeout patience = job_.hurried ? suspect_silence : limit;
  for (const size_t host : patience ? job_.hosts.silent(now, *patience) : std::vector<size_t>()) {
    const bool explains = !job_.hosts[host].took_stop;
    job_.hosts.give_up(
        host, now,
        limit ? "its supervisor ends its processes when it hears nothing" : "it does not answer");
    if (!explains) continue;
    const Silence silence{.host = host, .length = patience.value_or(0ms)};
    // Training goes on if only the launcher's connection is down.
    job_.attempt->watchdog.is_moving(now) ? lifecycle_.save_and_fail(silence)
                                          : lifecycle_.fail(silence);
  }

  if (lifecycle_.is<Checking>() && job_.identity.attempt > 1) job_.hosts.redial(now);
  if (lifecycle_.is<Saving>() && job_.attempt->watchdog.given_up_saving(now))
    return lifecycle_.end_saving("the trainers make no progress");
  if (!lifecycle_.is<Gathering, Running>()) return;
  if (!patience || job_.hosts.silent(now, suspect_silence).empty())
    return check_progress(job_, lifecycle_);
  // If the silent host comes back, the others get their time again.
  job_.attempt->watchdog.progress(now);
  job_.attempt->hangs.excuse(now);
}

void Job::on(const Reported& reported) {
  HostTable::Host& host = job_.hosts[reported.host];
  if (host.state > State::connected) return;
  host.heard = job_.now;
  // A new supervisor does not know the attempt until it has had an order.
  if (reported.attempt < attempt() && !std::holds_alternative<protocol::Hello>(reported.report))
    return;
  if (fits_plan(plan(), reported.host, reported.report))
    return handle_report(job_, lifecycle_, stops_, reported.host, reported.report);
  job_.actions.add(Drop{reported.host});
  on(Hangup{
      .host = reported.host,
      .errors = "its supervisor spoke of a process or a host that the job does not have there"});
}

void Job::on(const Obstacle& obstacle) {
  HostTable::Host& host = job_.hosts[obstacle.host];
  host.has_connection = false;
  auto* checking = lifecycle_.in<Checking>();
  if (host.state != State::connecting || checking == nullptr) return;
  if (obstacle.unconfirmed && host.doubt.empty()) host.doubt = job_.hosts.sweep_advice();
  if (!host.redial || !job_.restarts.waits_for(obstacle, job_.now)) {
    job_.hosts.fail_to_connect(obstacle.host);
    return lifecycle_.continue_preflight(checking->preflight.note(obstacle));
  }

  HostTable::Redial& redial = *host.redial;
  if (redial.failures == 0) {
    const auto deadline = job_.restarts.deadline();
    job_.actions.notice(strf("waiting{} for {}: {}",
                             deadline ? " up to " + format_duration(*deadline - job_.now) : "",
                             host.spec.name, obstacle.problem.what));
  }
  redial.how.sweep |= obstacle.unconfirmed;
  redial.due = job_.now + retry_pause(redial.failures++);
}

void Job::on(const Hangup& hangup) {
  job_.hosts.note_hangup(hangup);
  const HostTable::Host& host = job_.hosts[hangup.host];
  if (host.state != State::connected) return;
  if (hangup.status && hangup.status->code == protocol::worker_died_code) {
    job_.hosts.clear(hangup.host);  // The keeper has ended the processes.
  } else {
    job_.hosts.sweep(hangup.host, !hangup.status && plan().trainers().saves);
  }
  if (host.took_stop) return;
  hangup.status ? lifecycle_.fail(hangup) : lifecycle_.save_and_fail(hangup);
}

void Job::on(const Swept& swept) {
  if (job_.hosts[swept.host].state != State::sweeping) return;
  swept.clean ? job_.hosts.clear(swept.host) : job_.hosts.give_up(swept.host, job_.now);
}

void Job::on(const Collected& collected) {
  auto* teardown = lifecycle_.in<TearingDown>();
  if (teardown == nullptr || !std::exchange(teardown->collecting, false)) return;
  if (const auto* trained = std::get_if<Trained>(&collected.outcome)) {
    teardown->trained = *trained;
    return;
  }
  const auto& fault = std::get<LocalFault>(collected.outcome);
  teardown->outcome = JobState::failed;
  job_.attempt->incidents = {fault};
  if (fault.host && fault.cause == protocol::Cause::host_lost)
    job_.hosts.give_up(*fault.host, job_.now);
}

void Job::on(const LocalFault& fault) {
  lifecycle_.is<TearingDown>() ? job_.actions.warn(fault.problem.what)
                               : lifecycle_.save_and_fail(fault);
}

void Job::on_closing(const Event& event, Closing& closing) {
  if (const auto* hangup = std::get_if<Hangup>(&event)) job_.hosts.note_hangup(*hangup);
  const auto* swept = std::get_if<Swept>(&event);
  if (swept == nullptr || !closing.tried.contains(swept->host)) return;
  --closing.pending_sweeps;
  if (!swept->clean) return;
  HostTable::Host& host = job_.hosts[swept->host];
  host.directory = HostTable::Directory::tended;
  job_.actions.record(HostCleared{host.spec.number});
}

}  // namespace drover::launcher
