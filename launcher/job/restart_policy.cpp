#include "launcher/job/restart_policy.hpp"

#include "base/format.hpp"
#include "base/overloaded.hpp"
#include "launcher/plan/fitness.hpp"

namespace drover::launcher {

namespace {

using Stage = Setback::Stage;

/// A command that reports no steps has made progress if it has run for this long.
constexpr Duration long_run = 1min;
constexpr int most_copy_retries = 3;
/// How long a job with no restarts waits for a host whose copy has broken.
constexpr Duration copy_patience = 30s;

/// Whether the same would happen on any host, however often it was tried.
bool is_lasting(const Incident& incident) {
  return std::visit(
      Overloaded{
          [](const ReportedFailure& said) {
            return said.failure.cause == protocol::Cause::bad_data ||
                   said.failure.cause == protocol::Cause::host_lost;
          },
          [](const Obstacle& obstacle) { return obstacle.cause == protocol::Cause::bad_data; },
          [](const LocalFault& fault) { return !fault.transient; },
          [](const NcclFailure&) { return true; },
          [](const auto&) { return false; },
      },
      incident);
}

/// Whether it is no more than a connection that broke, or could not be made.
bool is_outage(const Incident& incident) {
  return std::visit(
      Overloaded{
          [](const Silence&) { return true; },
          [](const BrokenPath&) { return true; },
          [](const Hangup& hangup) { return !hangup.status; },
          [](const Obstacle& obstacle) { return obstacle.transient; },
          [](const SupervisorExit& supervisor_exit) {
            return supervisor_exit.why.reason == protocol::StopReason::launcher_gone ||
                   supervisor_exit.why.reason == protocol::StopReason::launcher_silent;
          },
          [](const auto&) { return false; },
      },
      incident);
}

bool fits_without(const Attempt& attempt, const HostChange& change) {
  std::vector<HostSpec> machines;
  std::vector<protocol::Prepared> reports;
  for (size_t host = 0; host < attempt.sites.size(); ++host) {
    if (std::ranges::binary_search(change.dropped, host)) continue;
    machines.push_back(attempt.plan.machines[host]);
    reports.push_back(attempt.sites[host].prepared);
  }
  return would_fit(attempt.plan.spec, std::move(machines), reports);
}

}  // namespace

void RestartPolicy::note_step(uint64_t step) {
  progressed_ |= step > furthest_step_;
  furthest_step_ = std::max(furthest_step_, step);
}

void RestartPolicy::note_preflight_passed() {
  preflight_passed_ = true;
  recovery_.reset();
}

HostChange RestartPolicy::choose_hosts(const Attempt& attempt) const {
  std::set<size_t> lost;
  for (size_t host = 0; host < hosts_.size(); ++host) {
    if (hosts_[host].lost) lost.insert(host);
  }
  // When all are lost together it is the launcher's network, and spares would be no better.
  if (config_.restarts == 0 || (lost.size() > 1 && lost.size() == hosts_.size())) return {};
  for (const Obstacle& obstacle : attempt.evidence().all<Obstacle>()) {
    const bool worth_retrying = obstacle.transient && broken_copies_ < most_copy_retries;
    if (preflight_passed_ && !worth_retrying) lost.insert(obstacle.host);
  }

  HostChange change;
  for (const size_t host : lost) {
    const size_t next = spares_used_ + change.spares.size();
    if (next == config_.spares.size()) {
      change.dropped.push_back(host);
      continue;
    }
    HostSpec& spare = change.spares[host] = config_.spares[next];
    spare.trainers = hosts_[host].spec.trainers;
    spare.threads = hosts_[host].spec.threads;
  }
  if (change.dropped.empty()) return change;
  const bool enough =
      config_.min_hosts && hosts_.size() >= *config_.min_hosts + change.dropped.size();
  change.would_not_fit = enough && !fits_without(attempt, change);
  if (!enough || change.would_not_fit) change.dropped.clear();
  return change;
}

RestartPolicy::Retry RestartPolicy::next_retry(const Attempt& attempt, Setback setback) const {
  if (attempt.after_begun || std::ranges::any_of(attempt.incidents, is_lasting)) return Retry::none;
  const HostChange change = choose_hosts(attempt);
  if (std::ranges::all_of(attempt.incidents, is_outage)) {
    if (setback.stage == Stage::copying && broken_copies_ < most_copy_retries) return Retry::free;
    if (setback.stage == Stage::preflight && recovery_)
      return !is_overdue(setback.time) || !change.empty() ? Retry::free : Retry::none;
  }
  if (used_ >= config_.restarts || !attempt.evidence().all<BrokenPath>().empty())
    return Retry::none;
  // What preflight has found on a host, it would find there again.
  const bool replaced =
      std::ranges::all_of(attempt.evidence().all<Obstacle>(),
                          [&](const Obstacle& obstacle) { return change.covers(obstacle.host); });
  return replaced ? Retry::restart : Retry::none;
}

Instant RestartPolicy::retry_time(Retry retry, const Attempt& attempt, Setback setback) const {
  if (retry == Retry::free && choose_hosts(attempt).empty())
    return setback.time + retry_pause(recovery_ ? recovery_->free_retries : broken_copies_);
  // The runtime's attempts cannot disturb one another, but those of the user's code could. So a
  // host that was given up gets the time to end its processes.
  const std::optional<Instant> given_up = hosts_.last_given_up();
  if (retry != Retry::restart || !given_up || !attempt.plan.trainers().is_user_code) return {};
  return *given_up + config_.timeouts.stop.value_or(1min) + 1s;
}

void RestartPolicy::explain_giving_up(const Attempt& attempt, Setback setback,
                                      Verdict& verdict) const {
  if (setback.stage == Stage::copying && broken_copies_ > 0) {
    verdict.evidence.push_back(strf("the copy was tried {} times", broken_copies_ + 1));
  } else if (recovery_ && is_overdue(setback.time)) {
    verdict.evidence.push_back(recovery_->complaint);
  } else if (attempt.after_begun) {
    verdict.evidence.emplace_back("every trainer had succeeded, and command.after was running");
  }
}

bool RestartPolicy::count_restart(Verdict& verdict) {
  // When all ranks raise one error, chance decides which is blamed.
  const bool alike =
      last_verdict_ && last_verdict_->cause == verdict.cause &&
      (verdict.cause == protocol::Cause::exit ||
       (last_verdict_->process == verdict.process && last_verdict_->host == verdict.host));
  alike_ = alike && !progressed_ ? alike_ + 1 : 1;
  progressed_ = false;
  last_verdict_ = verdict;
  if (alike_ >= most_alike) {
    verdict.evidence.push_back(strf(
        "{} attempts in a row failed this way with no progress, so there is no other", alike_));
    return false;
  }
  ++used_;
  return true;
}

std::optional<HostChange> RestartPolicy::take(Retry retry, const Attempt& attempt, Setback setback,
                                              Verdict& verdict, Instant now) {
  if (retry == Retry::none) {
    explain_giving_up(attempt, setback, verdict);
    return std::nullopt;
  }
  if (retry == Retry::restart) {
    if (!attempt.plan.trainers().has_progress_page && attempt.opened &&
        setback.time - *attempt.opened > long_run)
      note_progress();
    if (!count_restart(verdict)) return std::nullopt;
  }

  HostChange change = choose_hosts(attempt);
  spares_used_ += change.spares.size();
  too_large_ = change.would_not_fit;
  if (retry == Retry::free && setback.stage == Stage::copying) ++broken_copies_;
  if (retry == Retry::free && recovery_) {
    ++recovery_->free_retries;
    return change;
  }
  Timeout patience = config_.timeouts.reconnect;
  if (config_.restarts == 0) patience = std::min(patience.value_or(24h), copy_patience);
  recovery_ = {.deadline = patience ? std::optional(now + *patience) : std::nullopt,
               .complaint = strf("the job waited {} for its hosts, after this: {}",
                                 format_duration(patience.value_or(0s)), verdict.summary)};
  return change;
}

bool RestartPolicy::waits_for(const Obstacle& obstacle, Instant now) const {
  const auto& redial = hosts_[obstacle.host].redial;
  if (!redial || !recovery_ || !obstacle.transient || is_overdue(now)) return false;
  const bool may_drop =
      config_.min_hosts && !too_large_ &&
      hosts_.size() >= *config_.min_hosts + hosts_.in(HostTable::State::connecting).size();
  const bool dispensable =
      config_.restarts > 0 && (spares_used_ < config_.spares.size() || may_drop);
  return !dispensable || !redial->network_was_up;
}

}  // namespace drover::launcher
