// After a failure, once every host is cleared or given up, the job may begin again with preflight,
// which then waits for the hosts that do not answer.

#include <algorithm>

#include "base/format.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/diagnosis.hpp"
#include "launcher/job/job.hpp"

namespace drover {
namespace {

/// A command that reports no steps has made progress if it has run for this long.
constexpr Duration long_run = 1min;
constexpr int most_copy_retries = 3;
/// How long a job with no restarts waits for a host whose copy has broken.
constexpr Duration copy_patience = 30s;

Duration back_off(int failures) {
  return std::min<Duration>(1s * (1 << std::min(failures, 4)), 15s);
}

/// Whether the same would happen on any host, however often it was tried.
bool is_lasting(const Incident& incident) {
  return std::visit(Overloaded{
                        [](const Complaint& said) {
                          return said.failure.cause == Cause::bad_data ||
                                 said.failure.cause == Cause::host_lost;
                        },
                        [](const Obstacle& obstacle) { return obstacle.cause == Cause::bad_data; },
                        [](const LocalFault& fault) { return !fault.transient; },
                        [](const NcclHang&) { return true; },
                        [](const auto&) { return false; },
                    },
                    incident);
}

/// Whether it is no more than a connection that broke, or could not be made.
bool is_outage(const Incident& incident) {
  return std::visit(Overloaded{
                        [](const Silence&) { return true; },
                        [](const BrokenPath&) { return true; },
                        [](const Hangup& hangup) { return !hangup.status; },
                        [](const Obstacle& obstacle) { return obstacle.transient; },
                        [](const Desertion& desertion) {
                          return desertion.why.reason == StopReason::launcher_gone ||
                                 desertion.why.reason == StopReason::launcher_silent;
                        },
                        [](const auto&) { return false; },
                    },
                    incident);
}

}  // namespace

std::map<size_t, HostSpec> Job::choose_spares() const {
  std::set<size_t> lost;
  for (size_t host = 0; host < plan_.hosts.size(); ++host) {
    if (roster_[host].lost) lost.insert(host);
  }
  // When all are lost together it is the launcher's link, and spares would be no better.
  if (plan_.config.restarts == 0 || (lost.size() > 1 && lost.size() == plan_.hosts.size())) {
    return {};
  }
  for (const Obstacle& obstacle : evidence().all<Obstacle>()) {
    const bool worth_retrying = obstacle.transient && broken_copies_ < most_copy_retries;
    if ((placed_ || copying_began_) && !worth_retrying) lost.insert(obstacle.host);
  }
  std::map<size_t, HostSpec> spares;
  for (const size_t host : lost) {
    const size_t next = spares_used_ + spares.size();
    if (next == plan_.config.spares.size()) break;
    HostSpec& spare = spares[host] = plan_.config.spares[next];
    spare.trainers = plan_.config.hosts[host].trainers;
    spare.threads = plan_.config.hosts[host].threads;
  }
  return spares;
}

Job::Retry Job::next_retry() const {
  if (goal_ != Goal::run || unwanted_ || attempt_->after_begun ||
      std::ranges::any_of(incidents_, is_lasting)) {
    return Retry::none;
  }
  const auto spares = choose_spares();
  if (std::ranges::all_of(incidents_, is_outage)) {
    if (stopped_in_ == Phase::copying && broken_copies_ < most_copy_retries) return Retry::free;
    if (stopped_in_ == Phase::preflight && recovery_) {
      const bool patient = stopped_at_ < recovery_->deadline.value_or(Instant::max());
      return patient || !spares.empty() ? Retry::free : Retry::none;
    }
  }
  if (!restarts_.any_left() || !evidence().all<BrokenPath>().empty()) return Retry::none;
  // What preflight has found on a host, it would find there again.
  const bool replaced =
      std::ranges::all_of(evidence().all<Obstacle>(),
                          [&](const Obstacle& obstacle) { return spares.contains(obstacle.host); });
  return replaced ? Retry::restart : Retry::none;
}

Instant Job::retry_time(Retry retry) const {
  if (retry == Retry::restart) return all_quiet_at_;
  if (!choose_spares().empty()) return now_;
  return stopped_at_ + back_off(recovery_ ? recovery_->free_retries : broken_copies_);
}

bool Job::restart(Verdict& verdict, Retry retry) {
  if (retry == Retry::none) {
    if (stopped_in_ == Phase::copying && broken_copies_ > 0) {
      verdict.evidence.push_back(strf("the copy was tried {} times", broken_copies_ + 1));
    } else if (recovery_ && stopped_at_ >= recovery_->deadline.value_or(Instant::max())) {
      verdict.evidence.push_back(recovery_->complaint);
    } else if (attempt_->after_begun) {
      verdict.evidence.emplace_back("every trainer had succeeded, and command.after was running");
    }
    return false;
  }
  if (retry == Retry::restart) {
    if (!plan_.bundled() && attempt_->opened && stopped_at_ - *attempt_->opened > long_run) {
      restarts_.note_progress();
    }
    if (const auto refusal = restarts_.take(verdict)) {
      verdict.evidence.push_back(*refusal);
      return false;
    }
    identity_.restarts = restarts_.used();
  }

  const auto spares = choose_spares();
  if (retry == Retry::free && stopped_in_ == Phase::copying) ++broken_copies_;
  if (retry == Retry::free && recovery_) {
    ++recovery_->free_retries;
  } else {
    Timeout patience = plan_.config.timeouts.reconnect;
    if (plan_.config.restarts == 0) patience = std::min(patience.value_or(24h), copy_patience);
    recovery_ = {.deadline = patience ? std::optional(now_ + *patience) : std::nullopt,
                 .complaint = strf("the job waited {} for its hosts, after this: {}",
                                   format_duration(patience.value_or(0s)), verdict.summary)};
  }
  spares_used_ += spares.size();
  Restarted fact{.verdict = verdict};
  std::vector<std::string> moves;
  for (const auto& [host, spare] : spares) {
    moves.push_back(strf(", with {} in place of {}", spare.name, plan_.host_name(host)));
    fact.spares.push_back({.host = host, .spare = spare});
    roster_.retire(host);
    plan_.config.hosts[host] = spare;
  }
  begin_attempt(std::move(fact));
  act(Say{(retry == Retry::free
               ? "trying again, which takes no restart"
               : strf("restart {} of {}", restarts_.used(), plan_.config.restarts)) +
          join(moves, "")});

  phase_ = Phase::preflight;
  outcome_ = JobState::succeeded;
  incidents_.clear();
  inquiry_.reset();
  preflight_ = std::make_unique<Preflight>(plan_, identity_, placed_);
  reconnect(spares);
  return true;
}

void Job::reconnect(const std::map<size_t, HostSpec>& spares) {
  // If no host took the order to stop, they may all be writing a checkpoint among themselves.
  const bool patient = roster_.in(Roster::State::cleared).empty() && spares.empty();
  for (size_t index = 0; index < plan_.hosts.size(); ++index) {
    Roster::Host& host = roster_[index];
    const bool spare = spares.contains(index);
    if (spare || host.cut_off) {
      host = {.doubt = spare ? "" : host.doubt,
              .redial = Roster::Redial{.how = {.host = index, .sweep = !spare, .patient = patient},
                                       .due = now_}};
      continue;
    }
    host.state = Roster::State::connected;
    host.heard = now_;
    host.took_stop = false;
    act(Send{.host = index, .order = prepare_order(plan_, identity_, index)});
  }
  redial_hosts();
}

void Job::redial_hosts() {
  const bool link_is_up = roster_.in(Roster::State::connected).size() >
                          roster_.silent(now_, 4 * heartbeat_interval).size();
  for (const size_t host : roster_.in(Roster::State::connecting)) {
    std::optional<Roster::Redial>& redial = roster_[host].redial;
    if (!redial || now_ < redial->due.value_or(Instant::max())) continue;
    redial->due.reset();
    redial->link_was_up = link_is_up || plan_.hosts.size() == 1;
    act(redial->how);
  }
}

bool Job::await_host(const Obstacle& obstacle) {
  std::optional<Roster::Redial>& redial = roster_[obstacle.host].redial;
  if (!redial || !recovery_ || !obstacle.transient) return false;
  const bool has_spare = plan_.config.restarts > 0 && spares_used_ < plan_.config.spares.size();
  if ((has_spare && redial->link_was_up) || now_ >= recovery_->deadline.value_or(Instant::max())) {
    return false;
  }
  if (redial->failures == 0) {
    const auto& deadline = recovery_->deadline;
    act(Say{strf("waiting{} for {}: {}",
                 deadline ? " up to " + format_duration(*deadline - now_) : "",
                 plan_.host_name(obstacle.host), obstacle.problem.what)});
  }
  redial->how.sweep |= obstacle.unconfirmed;
  redial->due = now_ + back_off(redial->failures++);
  return true;
}

void Job::begin_attempt(Restarted fact) {
  fact.attempt = ++identity_.attempt;
  attempt_ = std::make_unique<Attempt>(plan_, now_);
  act(Fact(std::move(fact)));
}

}  // namespace drover
