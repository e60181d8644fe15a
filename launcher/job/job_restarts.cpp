// After a failure, once every host is cleared or given up, the job may begin again with preflight.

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

/// Whether the same would happen on any host, however often it was tried.
bool is_lasting(const Incident& incident) {
  return std::visit(Overloaded{
                        [](const Complaint& said) {
                          return said.failure.cause == Cause::bad_data ||
                                 said.failure.cause == Cause::host_lost;
                        },
                        [](const Obstacle& obstacle) { return obstacle.cause == Cause::bad_data; },
                        [](const LocalFault& fault) { return fault.cause != Cause::host_lost; },
                        [](const NcclHang&) { return true; },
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
  // When all go silent together it is the launcher's link, and spares would be no better.
  if (lost.size() > 1 && evidence().all<Silence>().size() == plan_.hosts.size()) return {};
  for (const Obstacle& obstacle : evidence().all<Obstacle>()) {
    if (placed_ || copying_began_) lost.insert(obstacle.host);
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

bool Job::may_restart() const {
  if (goal_ != Goal::run || unwanted_ || !restarts_.any_left()) return false;
  if (std::ranges::any_of(incidents_, is_lasting) || !evidence().all<BrokenPath>().empty())
    return false;
  // What preflight has found on a host, it would find there again.
  const auto spares = choose_spares();
  return std::ranges::all_of(evidence().all<Obstacle>(), [&](const Obstacle& obstacle) {
    return spares.contains(obstacle.host);
  });
}

bool Job::restart(Verdict& verdict) {
  if (!plan_.bundled() && attempt_->opened && stopped_at_ - *attempt_->opened > long_run) {
    restarts_.note_progress();
  }
  if (const auto refusal = restarts_.take(verdict)) {
    verdict.evidence.push_back(*refusal);
    return false;
  }
  const auto spares = choose_spares();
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
  act(Say{strf("restart {} of {}{}", restarts_.used(), plan_.config.restarts, join(moves, ""))});

  phase_ = Phase::preflight;
  outcome_ = JobState::succeeded;
  incidents_.clear();
  inquiry_.reset();
  departure_.reset();
  preflight_ = std::make_unique<Preflight>(plan_, identity_, placed_);
  for (size_t index = 0; index < plan_.hosts.size(); ++index) {
    Roster::Host& host = roster_[index];
    if (spares.contains(index) || host.cut_off) {
      host = {.doubt = spares.contains(index) ? "" : host.doubt};
      act(Connect{.host = index, .sweep = !spares.contains(index)});
      continue;
    }
    host.state = Roster::State::connected;
    host.heard = now_;
    host.took_stop = false;
    act(Send{.host = index, .order = prepare_order(plan_, identity_, index)});
  }
  return true;
}

void Job::begin_attempt(Restarted fact) {
  fact.attempt = ++identity_.attempt;
  attempt_ = std::make_unique<Attempt>(plan_, now_);
  act(Fact(std::move(fact)));
}

}  // namespace drover
