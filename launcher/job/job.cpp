// The job's events and transitions. What supervisors report is in job_reports.cpp.

#include "launcher/job/job.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/diagnosis.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/diagnosis/wait_graph.hpp"
#include "launcher/job/vetting.hpp"
#include "launcher/plan/explain.hpp"

namespace drover {
namespace {

using State = Roster::State;

/// How long processes get to exit by themselves once the work is done.
constexpr Duration parting = 1s;
/// DGL's servers begin to exit only when their last client has.
constexpr Duration dgl_parting = 10s;
/// A host that has missed this many heartbeats may be the reason why nothing moves.
constexpr Duration suspect_silence = 4 * heartbeat_interval;

std::string sweep_advice(const std::string& job) {
  return strf("`drover kill {}` tries again", job);
}

}  // namespace

Job::Job(Plan plan, Identity identity, Goal goal, Instant now)
    : plan_(std::move(plan)),
      identity_(std::move(identity)),
      goal_(goal),
      real_now_(now),
      now_(now) {}

std::vector<Action> Job::handle(const Event& event, Instant now) {
  if (phase_ == Phase::ended) return {};
  // Nobody is to blame for a time in which the launcher could not listen.
  now_ += std::min<Clock::duration>(now - std::exchange(real_now_, now), 1s);
  std::visit([this](const auto& held) { on(held); }, event);
  const bool transferring = collecting_ || (copies_ > 0 && !hurried_);
  if (phase_ == Phase::ending && !transferring && roster_.settled()) conclude();
  return std::exchange(actions_, {});
}

std::optional<Instant> Job::next_tick() const {
  return phase_ == Phase::ended ? std::nullopt : std::optional(real_now_ + tick_interval);
}

void Job::on(Tick /*unused*/) {
  const Timeout patience = hurried_ ? suspect_silence : plan_.config.timeouts.host;
  for (const size_t host : patience ? roster_.silent(now_, *patience) : std::vector<size_t>()) {
    const bool explains = !roster_[host].took_stop;
    give_up(host, plan_.config.timeouts.host
                      ? "its supervisor ends its processes when it hears nothing"
                      : "it does not answer");
    if (!explains) continue;
    const Silence silence{.host = host, .length = patience.value_or(0ms)};
    // Training goes on if only the launcher's connection is down.
    attempt_->watchdog.is_moving(now_) ? save_and_fail(silence) : fail(silence);
  }
  if (phase_ == Phase::preflight && recovery_) redial_hosts();
  if (phase_ == Phase::saving && attempt_->watchdog.given_up_saving(now_)) {
    return end_saving("the trainers make no progress");
  }
  if (phase_ != Phase::gathering && phase_ != Phase::running) return;
  if (patience && !roster_.silent(now_, suspect_silence).empty()) {
    attempt_->watchdog.progress(now_);  // If it comes back, the others get their time again.
    attempt_->hangs.excuse(now_);
  } else if (end_hang()) {
    return;
  } else if (inquiry_) {
    if (now_ >= inquiry_->deadline) close_inquiry();
  } else if (auto alarm = attempt_->watchdog.alarm(attempt_->barrier, now_)) {
    if (auto* stall = plan_.bundled() ? nullptr : std::get_if<Stall>(&*alarm)) {
      return inquire(std::move(*stall), true);
    }
    if (!climb_ladder(*alarm)) fail(std::move(*alarm));
  } else if (auto stall =
                 phase_ == Phase::running ? attempt_->watchdog.suspicion(now_) : std::nullopt) {
    inquire(std::move(*stall), false);
  }
}

void Job::on(const Reported& reported) {
  Roster::Host& host = roster_[reported.host];
  if (host.state > State::connected) return;
  host.heard = now_;
  // A new supervisor does not know the attempt until it has had an order.
  if (reported.attempt < attempt() && !std::holds_alternative<Hello>(reported.report)) return;
  if (fits_plan(plan_, reported.host, reported.report)) {
    return on_report(reported.host, reported.report);
  }
  act(Drop{reported.host});
  on(Hangup{
      .host = reported.host,
      .errors = "its supervisor spoke of a process or a host that the job does not have there"});
}

void Job::on(const Obstacle& obstacle) {
  Roster::Host& host = roster_[obstacle.host];
  if (host.state != State::connecting) return;
  if (obstacle.unconfirmed && host.doubt.empty()) host.doubt = sweep_advice(identity_.job);
  if (await_host(obstacle)) return;
  host.cut_off = host.lost = true;
  if (host.doubt.empty()) {
    clear(obstacle.host);
  } else {
    host.state = State::unconfirmed;
  }
  continue_preflight(preflight_->note(obstacle));
}

void Job::on(const Hangup& hangup) {
  Roster::Host& host = roster_[hangup.host];
  host.cut_off = true;
  if (host.state != State::connected) return;
  if (hangup.status && hangup.status->code == worker_died_code) {
    clear(hangup.host);  // The keeper has done it.
  } else {
    host.state = State::sweeping;
    act(Sweep{.host = hangup.host, .patient = !hangup.status && plan_.trains()});
  }
  if (host.took_stop) return;
  hangup.status ? fail(hangup) : save_and_fail(hangup);
}

void Job::on(const Swept& swept) {
  if (roster_[swept.host].state != State::sweeping) return;
  if (swept.clean) return clear(swept.host);
  give_up(swept.host, sweep_advice(identity_.job));
}

void Job::on(const Interrupted& interruption) {
  const bool now = interruption.now || std::exchange(interrupted_, true);
  unwanted_ = true;
  if (phase_ < Phase::ending) {
    act(Say{now ? "killing the job" : "stopping the job; a second Ctrl-C kills it"});
    now ? stop(JobState::killed, {.now = true}) : wind_down();
  } else if (now && !hurried_) {
    act(Say{"killing the job"});
    act(Send{.order = Stop{.now = true}});
  }
  hurried_ |= now;
  if (!now) return;
  for (const size_t host : roster_.in(State::sweeping)) on(Swept{.host = host});
  if (std::exchange(collecting_, false)) outcome_ = JobState::killed;
}

void Job::on(const Collected& collected) {
  if (!std::exchange(collecting_, false)) return;
  if (const auto* trained = std::get_if<Trained>(&collected.outcome)) {
    trained_ = *trained;
  } else {
    const auto& fault = std::get<LocalFault>(collected.outcome);
    outcome_ = JobState::failed;
    incidents_ = {fault};
    if (fault.host && fault.cause == Cause::host_lost) {
      give_up(*fault.host, sweep_advice(identity_.job));
    }
  }
}

void Job::on(const LocalFault& fault) {
  if (phase_ < Phase::ending) return save_and_fail(fault);
  warn(fault.problem.what);
}

void Job::continue_preflight(const std::optional<Probe>& probe) {
  if (phase_ != Phase::preflight) return;
  if (probe && preflight_->probers().size() == plan_.hosts.size()) {
    act(Send{.order = *probe});
  } else if (probe) {
    for (const size_t host : preflight_->probers()) act(Send{.host = host, .order = *probe});
  }
  if (!preflight_->done()) return;
  if (must_bring_runtime()) return copy_cargo();
  act(Fact(listing(plan_)));
  for (const std::string& warning : preflight_->warnings()) warn(warning);
  if (!preflight_->problems().empty()) {
    incidents_ = preflight_->problems();
    return stop(JobState::failed, {});
  }
  placed_ = true;
  plan_.choices.clear();
  for (const HostLayout& host : plan_.hosts)
    plan_.choices.push_back({host.threads, host.cache_limit});
  Addressed addressed{.choices = plan_.choices};
  for (const Site& site : preflight_->sites()) addressed.addresses.push_back(site.data.address);
  act(Fact(std::move(addressed)));
  copy_cargo();
}

void Job::start_processes() {
  phase_ = Phase::gathering;
  attempt_->watchdog.progress(now_);
  attempt_->hangs.excuse(now_);
  broken_copies_ = 0;
  if (identity_.restarts == 0 && rung_ == 0) act(Say{client_sum(plan_)});
  if (!plan_.bundled() && plan_.config.timeouts.watches_stalls()) {
    broadcast(watch_order(preflight_->sites()));
  }
  for (size_t host = 0; host < plan_.hosts.size(); ++host) {
    act(Send{.host = host,
             .order = start_order(plan_, identity_, preflight_->sites(), host, rung_)});
  }
  if (!plan_.bundled()) return;
  for (size_t process = 0; process < plan_.processes.size(); ++process) {
    instruct(process, assignment(plan_, identity_, preflight_->sites(), process));
  }
  instruct(std::nullopt, briefing(plan_, identity_));
}

void Job::arrive(size_t process, const Reached& reached) {
  if (phase_ == Phase::gathering) attempt_->watchdog.progress(now_);
  // A command that fails at once has still been started everywhere, whichever news comes first.
  if (phase_ != Phase::gathering && plan_.bundled()) return;
  const auto release = attempt_->barrier.arrive(process, reached);
  if (!release || (release->gate == Gate::probed && !accept_probe())) return;
  if (plan_.bundled()) instruct(std::nullopt, *release);
  if (!attempt_->barrier.open()) return;
  opened_ = true;
  attempt_->opened = now_;
  attempt_->hangs.excuse(now_);
  act(Fact(BarrierOpened{}));
  if (phase_ == Phase::gathering) phase_ = Phase::running;
}

void Job::finish(size_t process) {
  attempt_->finished.insert(process);
  const size_t awaited = plan_.ranks() + (attempt_->after_begun ? plan_.hosts.size() : 0);
  if (phase_ > Phase::saving || attempt_->finished.size() < awaited) return;
  if (plan_.has_after_step() && !attempt_->after_begun) return begin_after_step();
  if (plan_.bundled()) {
    collecting_ = true;
    act(attempt_->results);
    instruct(std::nullopt, Dismiss{});
  }
  stop(JobState::succeeded, {.patience = plan_.dgl() != nullptr ? dgl_parting : parting});
}

void Job::begin_after_step() {
  phase_ = Phase::running;
  opened_ = attempt_->after_begun = true;
  attempt_->barrier.lift();
  incidents_.clear();
  act(Say{"all trainers have succeeded; running command.after on each host"});
  for (size_t host = 0; host < plan_.hosts.size(); ++host) {
    act(Send{.host = host, .order = after_order(plan_, identity_, preflight_->sites(), host)});
  }
}

void Job::fail(Incident incident) {
  if (phase_ == Phase::saving && unwanted_) return end_saving("a process or a host has failed");
  if (phase_ == Phase::ending && outcome_ != JobState::failed) return;
  incidents_.push_back(std::move(incident));
  if (phase_ == Phase::ending) return;
  stop(JobState::failed, {});
  act(Say{strf("a failure ends the {}; stopping everything",
               next_retry() == Retry::none ? "job" : "attempt")});
}

void Job::stop(JobState outcome, Stop how) {
  if (phase_ != Phase::ending) stopped_in_ = phase_;
  phase_ = Phase::ending;
  outcome_ = outcome;
  stopped_at_ = now_;
  act(Send{.order = how});
  if (copies_ > 0) act(Recall{});
  for (const size_t host : roster_.in(State::connecting)) {
    roster_[host].cut_off = true;
    if (!roster_[host].doubt.empty()) {
      give_up(host, roster_[host].doubt);
      continue;
    }
    act(Drop{host});
    clear(host);
  }
}

void Job::excuse_paths() {
  std::set<size_t> gone;
  for (const Hangup& hangup : evidence().all<Hangup>()) gone.insert(hangup.host);
  for (const Desertion& desertion : evidence().all<Desertion>()) gone.insert(desertion.host);
  for (const Silence& silence : evidence().all<Silence>()) gone.insert(silence.host);
  std::erase_if(incidents_, [&](const Incident& incident) {
    const auto* path = std::get_if<BrokenPath>(&incident);
    return path != nullptr && (gone.contains(path->from) || gone.contains(path->to.host));
  });
}

void Job::conclude() {
  Ended ended{.state = outcome_, .trained = trained_, .leftovers = roster_.leftovers()};
  if (outcome_ == JobState::killed) ended.exit_code = exit_code::killed;
  if (outcome_ == JobState::failed) {
    excuse_paths();
    const Retry retry = next_retry();
    if (retry != Retry::none && now_ < retry_time(retry)) return;
    Verdict verdict = diagnose(evidence());
    if (restart(verdict, retry)) return;
    ended.exit_code = opened_ ? exit_code::failed : exit_code::never_started;
    verdict.aftermath += (verdict.aftermath.empty() ? "" : "; ") + ended.leftovers;
    ended.verdict = std::move(verdict);
  }
  phase_ = Phase::ended;
  act(Fact(std::move(ended)));
}

void Job::doubt(const std::set<size_t>& hosts, Ended& ended) {
  for (const size_t host : hosts) {
    if (roster_[host].state != State::cleared) continue;
    roster_[host].state = State::unconfirmed;
    roster_[host].doubt = sweep_advice(identity_.job);
  }
  const std::string claimed = std::exchange(ended.leftovers, roster_.leftovers());
  if (!ended.verdict) return;
  std::string& aftermath = ended.verdict->aftermath;
  aftermath.replace(aftermath.size() - claimed.size(), claimed.size(), ended.leftovers);
}

void Job::clear(size_t host) {
  roster_[host].state = State::cleared;
  act(Fact(HostCleared{plan_.config.hosts[host].number}));
}

void Job::give_up(size_t host, std::string doubt) {
  if (roster_[host].state == State::cleared) {
    act(Fact(HostLittered{plan_.config.hosts[host].number}));
  }
  roster_[host].state = State::unconfirmed;
  roster_[host].doubt = std::move(doubt);
  roster_[host].cut_off = roster_[host].lost = true;
  // The runtime's attempts cannot disturb one another, but a command's could.
  if (!plan_.bundled()) all_quiet_at_ = now_ + plan_.config.timeouts.stop.value_or(1min) + 1s;
  act(Drop{host});
}

void Job::broadcast(const Order& order) {
  act(Send{.order = order});
}

void Job::instruct(std::optional<size_t> process, const Instruction& instruction) {
  act(Send{.host = process ? std::optional(plan_.processes[*process].host) : std::nullopt,
           .order = Relay{.process = process, .body = encode(instruction)}});
}

Planned listing(const Plan& plan) {
  Planned planned{.clients = plan.clients()};
  for (const PlannedProcess& process : plan.processes) {
    planned.processes.push_back({.name = process.name, .role = process.role, .host = process.host});
  }
  return planned;
}

Live Job::live() const {
  Live live{.hosts = roster_.live(now_)};
  for (size_t index = 0; index < plan_.processes.size(); ++index) {
    LiveProcess& process = live.processes.emplace_back(
        LiveProcess{.arrived = attempt_->barrier.has_arrived(index),
                    .straggler = attempt_->forecast.is_straggler(index)});
    const ProcessSample* sample = attempt_->watchdog.sample(index);
    if (sample == nullptr) continue;
    process.stopped = sample->state == 'T';
    if (plan_.processes[index].role != Role::server) process.step = sample->step;
    process.doing = describe_doing(plan_, *sample);
    process.cpu = sample->cpu;
    for (const int server :
         plan_.processes[index].role == Role::server ? std::vector<int>() : sample->servers) {
      process.connected_to.push_back(process_name(Role::server, server));
    }
    process.gpu_memory = sample->gpu_memory;
    process.memory = sample->memory;
    process.peak_memory = sample->peak_memory;
  }
  return live;
}

}  // namespace drover
