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
    if (explains) fail(Silence{.host = host, .length = patience.value_or(0ms)});
  }
  if (phase_ == Phase::saving && attempt_->watchdog.given_up_saving(now_)) {
    return end_saving("the trainers make no progress");
  }
  if (phase_ != Phase::gathering && phase_ != Phase::running) return;
  if (patience && !roster_.silent(now_, suspect_silence).empty()) {
    attempt_->watchdog.progress(now_);  // If it comes back, the others get their time again.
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
  host.cut_off = host.lost = true;
  if (host.doubt.empty()) {
    clear(obstacle.host);
  } else {
    host.state = State::unconfirmed;  // As it was after the attempt before.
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
    act(Sweep{hangup.host});
  }
  if (!host.took_stop) fail(hangup);
}

void Job::on(const Swept& swept) {
  if (roster_[swept.host].state != State::sweeping) return;
  if (swept.clean) return clear(swept.host);
  give_up(swept.host, strf("`drover kill {}` tries again", identity_.job));
}

void Job::on(const Interrupted& interruption) {
  if (interruption.terminated) return terminate("the launcher");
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
    outcome_ = JobState::failed;
    incidents_ = {std::get<LocalFault>(collected.outcome)};
  }
}

void Job::on(const LocalFault& fault) {
  if (phase_ < Phase::ending) return fail(fault);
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
  if (attempt() == 1) act(Say{client_sum(plan_)});
  for (size_t host = 0; host < plan_.hosts.size(); ++host) {
    act(Send{.host = host,
             .order = start_order(plan_, identity_, preflight_->sites(), host, rung_)});
  }
  if (!plan_.bundled()) return;
  for (size_t process = 0; process < plan_.processes.size(); ++process) {
    instruct(process, assignment(plan_, preflight_->sites(), process));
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
  act(Fact(BarrierOpened{}));
  if (phase_ == Phase::gathering) phase_ = Phase::running;
}

void Job::finish(size_t trainer) {
  attempt_->finished.insert(trainer);
  if (phase_ > Phase::saving || std::ssize(attempt_->finished) < plan_.ranks()) return;
  if (plan_.bundled()) {
    collecting_ = true;
    act(attempt_->results);
    instruct(std::nullopt, Dismiss{});
  }
  stop(JobState::succeeded, {.patience = plan_.dgl() != nullptr ? dgl_parting : parting});
}

void Job::fail(Incident incident) {
  if (phase_ == Phase::saving && unwanted_) return end_saving("a process or a host has failed");
  if (phase_ == Phase::ending && outcome_ != JobState::failed) return;
  incidents_.push_back(std::move(incident));
  if (phase_ == Phase::ending) return;
  act(Say{strf("a failure ends the {}; stopping everything", may_restart() ? "attempt" : "job")});
  stop(JobState::failed, {});
}

void Job::stop(JobState outcome, Stop how) {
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
    if (may_restart() && now_ < all_quiet_at_) return;
    Verdict verdict = diagnose(evidence());
    if (may_restart() && restart(verdict)) return;
    ended.exit_code = opened_ ? exit_code::failed : exit_code::never_started;
    verdict.aftermath += (verdict.aftermath.empty() ? "" : "; ") + ended.leftovers;
    ended.verdict = std::move(verdict);
  }
  phase_ = Phase::ended;
  act(Fact(std::move(ended)));
}

void Job::clear(size_t host) {
  roster_[host].state = State::cleared;
  act(Fact(HostCleared{plan_.config.hosts[host].number}));
}

void Job::give_up(size_t host, std::string doubt) {
  roster_[host].state = State::unconfirmed;
  roster_[host].doubt = std::move(doubt);
  roster_[host].cut_off = roster_[host].lost = true;
  // The runtime's attempts cannot disturb one another, but a command's could.
  if (!plan_.bundled()) all_quiet_at_ = now_ + plan_.config.timeouts.stop.value_or(1min) + 1s;
  act(Drop{host});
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
