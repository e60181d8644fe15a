#include "launcher/job/lifecycle.hpp"

#include <ranges>

#include "base/exit_code.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/devices.hpp"
#include "launcher/diagnosis/diagnosis.hpp"
#include "launcher/job/copies.hpp"
#include "launcher/plan/explain.hpp"
#include "launcher/plan/nccl.hpp"

namespace drover::launcher {

namespace {

using Retry = RestartPolicy::Retry;

/// How long supervisors get to exit, and a last sweep to finish.
constexpr Duration closing_patience = 10s;

/// The second round is for a host that does not yet see what another has put in a shared directory.
constexpr int most_copy_rounds = 2;

}  // namespace

Lifecycle::Lifecycle(JobContext& job)
    : job_(job), choices_(job.spec->choices), phase_(new_preflight(0)) {}

bool Lifecycle::ends_as(JobState outcome) const {
  return is<TearingDown>() && std::get<TearingDown>(phase_).outcome == outcome;
}

// From Checking.

Checking Lifecycle::new_preflight(int copies_before) const {
  return {.preflight = Preflight(job_.plan(), job_.identity, placed_, choices_),
          .copies_before = copies_before};
}

void Lifecycle::adopt(const Preflight& preflight) {
  auto adopted = std::make_unique<Attempt>(preflight.plan(), preflight.sites(), job_.now);
  adopted->incidents = std::move(job_.attempt->incidents);
  job_.attempt = std::move(adopted);
}

void Lifecycle::continue_preflight(const std::optional<protocol::Probe>& probe) {
  const auto& [preflight, copies_before] = std::get<Checking>(phase_);
  if (probe && preflight.probers().size() == job_.hosts.size()) {
    job_.actions.broadcast(*probe);
  } else if (probe) {
    for (const size_t host : preflight.probers()) job_.actions.send(host, *probe);
  }
  if (!preflight.done()) return;

  adopt(preflight);
  // Only the first preflight runs a host's set-up, and compares its scripts.
  for (const std::string& warning : preflight.script_warnings()) job_.actions.warn(warning);
  const auto waiting = std::ranges::find_if(
      preflight.sites(), [](const Site& site) { return site.prepared.is_provisional(); });
  if (job_.goal == Goal::run && waiting != preflight.sites().end() &&
      preflight.problems().empty()) {
    if (copies_before < most_copy_rounds) return begin_copying(copies_before + 1);
    job_.attempt->incidents = {
        Obstacle{.host = static_cast<size_t>(waiting - preflight.sites().begin()),
                 .problem = {.what = "the files that were copied to it are gone again",
                             .advice = "set cluster.scratch to a directory that nothing purges"}}};
    return stop(JobState::failed);
  }

  job_.actions.record(listing(job_.plan()));
  for (const std::string& warning : preflight.warnings()) job_.actions.warn(warning);
  if (!preflight.problems().empty()) {
    job_.attempt->incidents = preflight.problems();
    return stop(JobState::failed);
  }
  placed_ = true;
  choices_.clear();
  for (const protocol::HostLayout& host : job_.plan().hosts)
    choices_.push_back({host.threads, host.cache_limit});
  Addressed addressed{.choices = choices_};
  for (const Site& site : preflight.sites()) addressed.addresses.push_back(site.data.address);
  job_.actions.record(std::move(addressed));
  begin_copying(0);
}

void Lifecycle::begin_copying(int round) {
  job_.restarts.note_preflight_passed();
  const size_t copies = order_copies(job_, round == 1 || job_.goal == Goal::check);
  phase_ = Copying{.pending = copies, .round = round};
  if (copies == 0) end_copying(round);
}

// From Copying.

void Lifecycle::note_copied(const Copied& copied) {
  if (auto* teardown = in<TearingDown>()) --teardown->pending_copies;
  auto* copying = in<Copying>();
  if (copying == nullptr) return;
  --copying->pending;
  if (copied.obstacle) {
    job_.attempt->incidents = {*copied.obstacle};
    stop(JobState::failed);
  } else if (copying->pending == 0) {
    end_copying(copying->round);
  }
}

void Lifecycle::end_copying(int round) {
  if (job_.goal == Goal::check) return stop(JobState::succeeded);
  if (round == 0) return start_processes();
  phase_ = new_preflight(round);
  for (size_t host = 0; host < job_.hosts.size(); ++host)
    job_.actions.send(host, prepare_order(job_.plan(), job_.identity, host));
}

StartContext Lifecycle::start_context() const {
  return {.plan = job_.plan(),
          .identity = job_.identity,
          .sites = job_.attempt->sites,
          .nccl_rung = nccl_failure_ ? nccl_failure_->rung : 0};
}

void Lifecycle::start_processes() {
  phase_ = Gathering();
  const Plan& plan = job_.plan();
  const std::vector<Site>& sites = job_.attempt->sites;
  Actions& actions = job_.actions;
  job_.attempt->watchdog.progress(job_.now);
  job_.attempt->hangs.excuse(job_.now);
  job_.restarts.note_processes_started();

  if (job_.identity.restarts == 0 && !nccl_failure_) actions.notice(client_sum(plan));
  if (plan.trainers().is_user_code && plan.config().timeouts.watches_stalls())
    actions.broadcast(watch_order(sites));
  for (size_t host = 0; host < plan.hosts.size(); ++host)
    actions.send(host, start_order(start_context(), host));
  for (size_t process = 0; process < plan.processes.size(); ++process) {
    if (plan.processes[process].traits.passes_gates())
      actions.instruct(plan, process, assignment(plan, job_.identity, sites, process));
  }
  if (plan.trainers().passes_gates())
    actions.instruct_all(job_config(plan, job_.identity, sites, job_.saved_step));
}

// From Gathering and Regrouping.

void Lifecycle::arrive(size_t process, const protocol::Reached& reached) {
  Attempt& attempt = *job_.attempt;
  const bool gated = attempt.plan.processes[process].traits.passes_gates();
  if (is<Gathering>()) attempt.watchdog.progress(job_.now);
  // A command that fails at once has still been started everywhere, whichever news comes first.
  if (!is<Gathering>() && (gated || is<Checking>())) return;
  const auto release = attempt.barrier.arrive(process, reached);
  if (!release || (release->gate == protocol::Gate::probed && !accept_probe())) return;
  if (gated) job_.actions.instruct_all(*release);
  if (!attempt.barrier.open()) return;

  opened_ = true;
  attempt.opened = job_.now;
  attempt.hangs.excuse(job_.now);
  job_.actions.record(BarrierOpened{});
  if (is<Gathering>()) phase_ = Running();
}

void Lifecycle::retry_nccl_probe(NcclFailure failure) {
  const std::string what =
      failure.error.empty() ? "hangs" : strf("fails ({})", printable(failure.error));
  if (!nccl_failure_) nccl_failure_ = std::move(failure);
  const std::vector<NcclRung> ladder = nccl_ladder(job_.plan());
  if (nccl_failure_->rung + 1 == ladder.size()) return fail(*nccl_failure_);
  job_.actions.warn(strf("NCCL's probe all-reduce {}; trying again with {}", what,
                         ladder[++nccl_failure_->rung].text()));
  phase_ = Regrouping();
  job_.actions.broadcast(protocol::Stop{.now = true});
}

void Lifecycle::regroup(size_t host, bool survivors) {
  if (survivors) return fail(nccl_failure_.value_or(NcclFailure()));
  std::set<size_t>& cleared = std::get<Regrouping>(phase_).cleared_hosts;
  cleared.insert(host);
  if (cleared.size() < job_.hosts.size()) return;
  begin_attempt(job_.plan(), job_.attempt->sites, {});
  start_processes();
}

bool Lifecycle::accept_probe() {
  if (!nccl_failure_) return true;
  const NcclRung rung = nccl_ladder(job_.plan())[nccl_failure_->rung];
  if (rung.variables.empty()) {
    nccl_failure_.reset();
    return true;
  }
  if (job_.spec->config.train.nccl_fallback) {
    job_.actions.warn(
        strf("NCCL works with {}, so the job carries on with that; it may be slower", rung.text()));
    return true;
  }
  nccl_failure_->cured = true;
  fail(*nccl_failure_);
  return false;
}

// From Running and Saving.

void Lifecycle::finish(size_t process) {
  Attempt& attempt = *job_.attempt;
  const Workload& workload = attempt.plan.workload();
  attempt.finished.insert(process);
  const size_t awaited = attempt.plan.ranks() + (attempt.after_begun ? job_.hosts.size() : 0);
  if (!is<Gathering, Running, Saving>() || attempt.finished.size() < awaited) return;
  if (auto fault = attempt.passes.unmatched()) return fail(std::move(*fault));
  if (workload.has_after_step() && !attempt.after_begun) return begin_after_step();

  if (workload.has_results()) job_.actions.add(attempt.results);
  if (attempt.plan.trainers().passes_gates()) job_.actions.instruct_all(protocol::Dismiss{});
  stop(JobState::succeeded, {.patience = workload.parting_time()});
  std::get<TearingDown>(phase_).collecting = workload.has_results();
}

void Lifecycle::begin_after_step() {
  if (!is<Running>()) phase_ = Running();
  opened_ = job_.attempt->after_begun = true;
  job_.attempt->barrier.lift();
  job_.attempt->incidents.clear();
  job_.actions.notice("all trainers have succeeded; running command.after on each host");
  for (size_t host = 0; host < job_.hosts.size(); ++host)
    job_.actions.send(host, after_order(start_context(), host));
}

bool Lifecycle::begin_saving() {
  if (is<Saving>()) return true;
  if (!is<Running>() || !job_.plan().trainers().saves || job_.attempt->saved_last) return false;
  phase_ = Saving();
  job_.attempt->watchdog.progress(job_.now);
  job_.actions.instruct_all(protocol::Save{.stop = true});
  return true;
}

void Lifecycle::end_saving(const std::string& failure) {
  if (!failure.empty()) job_.actions.warn("no last checkpoint was written: " + failure);
  // The user's code gets a moment for its `finally` blocks.
  const Duration patience =
      job_.plan().trainers().is_user_code ? job_.plan().workload().parting_time() : 0s;
  stop(job_.unwanted ? JobState::killed : JobState::failed, {.patience = patience});
}

// From any phase.

void Lifecycle::fail(Incident incident) {
  if (is<Gathering>() && job_.plan().workload().has_builtin_trainer() &&
      job_.attempt->barrier.gate() == protocol::Gate::probed) {
    if (auto failure = as_nccl_failure(incident)) return retry_nccl_probe(std::move(*failure));
  }
  if (is<Saving>() && job_.unwanted) return end_saving("a process or a host has failed");
  if (is<TearingDown>() && !ends_as(JobState::failed)) return;
  job_.attempt->incidents.push_back(std::move(incident));
  if (is<TearingDown>()) return;
  stop(JobState::failed);
  const bool last = next_retry(std::get<TearingDown>(phase_).setback) == Retry::none;
  job_.actions.notice(strf("a failure ends the {}; stopping everything", last ? "job" : "attempt"));
}

void Lifecycle::save_and_fail(Incident incident) {
  if (!begin_saving()) return fail(std::move(incident));
  job_.attempt->incidents.push_back(std::move(incident));
}

void Lifecycle::wind_down() {
  if (!begin_saving()) stop(JobState::killed);
}

void Lifecycle::stop(JobState outcome, protocol::Stop how) {
  if (const auto* checking = in<Checking>()) {
    adopt(checking->preflight);
    phase_ = TearingDown{.setback = {.stage = Setback::Stage::preflight}};
  } else if (const auto* copying = in<Copying>()) {
    phase_ = TearingDown{.setback = {.stage = Setback::Stage::copying},
                         .pending_copies = copying->pending};
  } else if (!is<TearingDown>()) {
    phase_ = TearingDown();
  }
  auto& teardown = std::get<TearingDown>(phase_);
  teardown.outcome = outcome;
  teardown.setback.time = job_.now;
  job_.actions.broadcast(how);
  if (teardown.pending_copies > 0) job_.actions.add(CancelUploads{});
  job_.hosts.stop_connecting(job_.now);
}

// From TearingDown and Closing.

void Lifecycle::settle() {
  if (const auto* teardown = in<TearingDown>()) {
    const bool transferring =
        teardown->collecting || (teardown->pending_copies > 0 && !job_.hurried);
    if (!transferring && job_.hosts.settled()) conclude(*teardown);
  }
  if (auto* closing = in<Closing>()) close(*closing);
}

Retry Lifecycle::next_retry(Setback setback) const {
  return job_.goal != Goal::run || job_.unwanted ? Retry::none
                                                 : job_.restarts.next_retry(*job_.attempt, setback);
}

void Lifecycle::conclude(const TearingDown& teardown) {
  Ended ended{.state = teardown.outcome, .trained = teardown.trained};
  if (teardown.outcome == JobState::killed) ended.exit_code = exit_code::killed;
  if (teardown.outcome == JobState::failed) {
    Attempt& attempt = *job_.attempt;
    attempt.excuse_paths();
    const Retry retry = next_retry(teardown.setback);
    if (job_.now < job_.restarts.retry_time(retry, attempt, teardown.setback)) return;
    Verdict verdict = diagnose(attempt.evidence());
    if (const auto change = job_.restarts.take(retry, attempt, teardown.setback, verdict, job_.now))
      return restart(retry, verdict, *change);
    ended.exit_code = opened_ ? exit_code::failed : exit_code::never_started;
    ended.verdict = std::move(verdict);
  }
  if (const auto& files = job_.attempt->results.files;
      !files.empty() && job_.plan().trainers().is_user_code && !teardown.trained) {
    job_.actions.notice(
        strf("what the script had saved is kept on {}, in {}; it stays until you remove it",
             job_.plan().host_name(files[0].first),
             fs::path(files[0].second.path).parent_path().native()));
  }
  phase_ = Closing{.ended = std::move(ended), .deadline = job_.now + closing_patience};
  job_.actions.add(Disconnect{});
}

void Lifecycle::restart(Retry retry, const Verdict& verdict, const HostChange& change) {
  job_.identity.restarts = job_.restarts.restarts_used();
  std::string text = retry == Retry::free ? "trying again, which takes no restart"
                                          : strf("restart {} of {}", job_.identity.restarts,
                                                 job_.spec->config.restarts);
  Plan draft = job_.plan();
  Restarted fact{.verdict = verdict};
  for (const auto& [host, spare] : change.spares) {
    text += strf(", with {} in place of {}", spare.name, draft.host_name(host));
    fact.spares.push_back({.host = host, .spare = spare});
    draft.machines[host] = spare;
  }
  if (!change.dropped.empty()) {
    fact.dropped = change.dropped;
    text += strf(", without {}", draft.host_names(change.dropped));
    for (const size_t host : std::views::reverse(change.dropped))
      draft.machines.erase(draft.machines.begin() + static_cast<ptrdiff_t>(host));
    draft = place(job_.spec, draft.machines, {});
    placed_ = false;
  } else if (change.would_not_fit) {
    text += "; the job would not fit on the hosts that remain";
  }
  std::vector<Site> sites(draft.machines.size());
  begin_attempt(std::move(draft), std::move(sites), std::move(fact));
  if (!change.dropped.empty()) job_.actions.record(listing(job_.plan()));
  job_.actions.notice(std::move(text));

  phase_ = new_preflight(0);
  for (const size_t host : job_.hosts.reopen(change, job_.now))
    job_.actions.send(host, prepare_order(job_.plan(), job_.identity, host));
  job_.hosts.redial(job_.now);
}

void Lifecycle::begin_attempt(Plan plan, std::vector<Site> sites, Restarted fact) {
  fact.attempt = ++job_.identity.attempt;
  job_.attempt = std::make_unique<Attempt>(std::move(plan), std::move(sites), job_.now);
  job_.actions.record(std::move(fact));
}

void Lifecycle::close(Closing& closing) {
  bool connected = false;
  for (size_t host = 0; host < job_.hosts.size(); ++host) {
    connected |= job_.hosts[host].has_connection;
    if (job_.hosts[host].directory == HostTable::Directory::tended ||
        !closing.tried.insert(host).second)
      continue;
    ++closing.pending_sweeps;
    closing.deadline = job_.now + closing_patience;
    job_.actions.add(Sweep{.host = host});
  }
  if ((connected || closing.pending_sweeps > 0) && job_.now < closing.deadline) return;

  if (const std::vector<size_t> dirty = job_.hosts.close(); !dirty.empty()) {
    job_.actions.notice(strf("the job's directory is still on {}; `drover kill {}` removes it",
                             job_.plan().host_names(dirty), job_.identity.job));
  }
  Ended& ended = closing.ended;
  ended.leftovers = job_.hosts.leftovers();
  if (auto& verdict = ended.verdict)
    verdict->aftermath += (verdict->aftermath.empty() ? "" : "; ") + ended.leftovers;
  job_.actions.record(std::move(ended));
  phase_ = Closed();
}

}  // namespace drover::launcher
