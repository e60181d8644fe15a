// What the job makes of its supervisors' reports.

#include <csignal>

#include "base/format.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "launcher/diagnosis/findings.hpp"
#include "launcher/job/job.hpp"
#include "launcher/job/tuning.hpp"

namespace drover {
namespace {

std::string name_all(const std::vector<Descendant>& processes) {
  std::vector<std::string> names;
  names.reserve(processes.size());
  for (const Descendant& process : processes) {
    names.push_back(strf("pid {} ({})", process.pid, printable(process.command)));
  }
  return listed(names, 4);
}

Notice read_notice(const Relay& relay) {
  FrameReader reader;
  reader.feed(relay.body);
  try {
    return decode_notice(reader.next().value_or(Frame{}));
  } catch (const std::exception& error) {
    return Failure{.message = error.what()};
  }
}

}  // namespace

void Job::on_report(size_t host, const Report& report) {
  std::visit(
      Overloaded{
          [&](const Hello& hello) {
            roster_[host].state = Roster::State::connected;
            roster_[host].supervisor = hello;
            roster_[host].doubt.clear();
            roster_[host].redial.reset();
            act(Send{.host = host, .order = prepare_order(plan_, identity_, host)});
          },
          [&](const Prepared& prepared) {
            roster_[host].memory = prepared.memory;
            continue_preflight(preflight_->note(host, prepared));
          },
          [&](const Probed& probed) { continue_preflight(preflight_->note(host, probed)); },
          [&](const Started& started) {
            act(Fact(ProcessStarted{.process = started.process, .pid = started.pid}));
            if (!plan_.bundled() && plan_.dgl() == nullptr) {
              arrive(started.process, {.gate = Gate::connected});
            }
          },
          [](const Output&) {},
          [&](const Relay& relay) { on_notice(relay.process.value_or(0), read_notice(relay)); },
          [&](const Sample& sample) { on_sample(host, sample); },
          [&](const Waits& waits) { on_waits(host, waits); },
          [&](const Forwarded& answer) {
            if (answer.unhandled.empty()) return;
            warn(strf("{} was not sent to {}, which would die of it for lack of a handler",
                      signal_name(answer.signal), plan_.process_names(answer.unhandled)));
          },
          [&](const Exited& end) { on_exit(end); },
          [&](const Bereaved& loss) {
            const auto finding =
                examine_exhaustion(plan_, loss.process, std::nullopt, loss.circumstances);
            if (!finding || phase_ == Phase::ending) return;
            warn(strf("{}: {}", finding->verdict.summary, finding->verdict.evidence.at(0)));
            attempt_->watchdog.observe(loss, now_);
          },
          [&](const Departing& departing) { on_departing(host, departing.why); },
          [&](const Stopping& why) {
            roster_[host].cut_off |= why.reason != StopReason::ordered;
            roster_[host].took_stop =
                phase_ != Phase::regrouping || why.reason != StopReason::ordered;
            if (why.signal == SIGTERM && plan_.config.access.transport == Transport::slurm) {
              terminate("the supervisor on " + plan_.host_name(host));
            }
            if (why.reason != StopReason::ordered) fail(Desertion{.host = host, .why = why});
          },
          [&](const Cleared& cleared) { on_cleared(host, cleared); },
      },
      report);
}

void Job::on_sample(size_t host, const Sample& sample) {
  roster_[host].memory = sample.memory;
  for (const ProcessSample& process : sample.processes) {
    attempt_->watchdog.observe(process, now_);
    if (process.asked_to_stop) terminate(plan_.where(process.process));
    if (plan_.dgl() == nullptr || attempt_->barrier.open()) continue;
    // Importing and loading are slow and silent.
    if (process.cpu > 0.1) attempt_->watchdog.progress(now_);
    const int needed =
        plan_.processes[process.process].role == Role::server ? 1 : plan_.hosts.back().servers.end;
    if (std::ssize(process.servers) >= needed && !attempt_->barrier.has_arrived(process.process)) {
      arrive(process.process, {.gate = Gate::connected});
    }
  }
  if (phase_ == Phase::ending) return;
  for (std::string& warning : attempt_->forecast.observe(host, sample, now_)) {
    warn(std::move(warning));
  }
}

void Job::on_exit(const Exited& end) {
  if (phase_ == Phase::regrouping) return;
  attempt_->watchdog.exited(end, now_);
  attempt_->hangs.exited(end.process);
  const Role role = plan_.processes[end.process].role;
  if (role == Role::trainer) restarts_.note_step(end.last.step.value_or(0));
  act(Fact(ProcessExited{
      .process = end.process,
      .exit_code = end.status.code,
      .signal = end.status.signal ? std::optional(signal_name(*end.status.signal)) : std::nullopt,
      .step = role == Role::server ? std::nullopt : end.last.step,
      .peak_memory = end.last.peak_memory}));
  if ((phase_ == Phase::ending && outcome_ == JobState::succeeded) ||
      (attempt_->after_begun && role != Role::after)) {
    if (end.asked) {
      warn(strf("{} lingered after the work was done, and was ended", plan_.where(end.process)));
    } else if (!end.status.success() && !is_ordinary_end(plan_, end)) {
      warn(strf("{} {} after the work was done", plan_.where(end.process), end.status.describe()));
    }
  } else if (!end.asked && is_ordinary_end(plan_, end)) {
    incidents_.emplace_back(end);
    if (role == Role::trainer || role == Role::after) finish(end.process);
  } else {
    fail(end);
  }
}

void Job::on_cleared(size_t host, const Cleared& cleared) {
  const std::string& name = plan_.host_name(host);
  if (outcome_ == JobState::succeeded && !cleared.stragglers.empty()) {
    warn(strf("on {}, {} lingered after the work was done, and {} ended", name,
              name_all(cleared.stragglers), cleared.stragglers.size() == 1 ? "was" : "were"));
  }
  if (!cleared.segments.empty()) {
    act(Say{strf("removed {} from /dev/shm on {}", listed(cleared.segments, 4), name)});
  }
  if (cleared.survivors.empty()) return phase_ == Phase::regrouping ? regroup(host) : clear(host);
  if (phase_ == Phase::regrouping && nccl_hang_) fail(*nccl_hang_);
  give_up(host, "SIGKILL did not end " + name_all(cleared.survivors));
}

void Job::on_notice(size_t process, const Notice& notice) {
  if (phase_ == Phase::regrouping) return;
  std::visit(
      Overloaded{
          [&](const Reached& reached) { arrive(process, reached); },
          [&](const StoreSet& set) {
            for (const size_t waiter : attempt_->barrier.set(set.key, set.body)) {
              instruct(waiter, StoreValue{set.body});
            }
          },
          [&](const StoreGet& get) {
            if (auto value = attempt_->barrier.get(process, get.key)) {
              instruct(process, StoreValue{std::move(*value)});
            }
          },
          [&](const StepReport& step) {
            if (!std::exchange(attempt_->stepped, true)) act(Fact(FirstStep{}));
            act(step);
          },
          [&](const EpochReport& epoch) {
            act(Fact(EpochDone{.epoch = epoch.epoch,
                               .loss = epoch.loss,
                               .train = epoch.train,
                               .valid = epoch.valid,
                               .test = epoch.test,
                               .seconds = epoch.seconds,
                               .eval_seconds = epoch.eval_seconds,
                               .samples_per_second = epoch.samples_per_second,
                               .costs = epoch.costs,
                               .advice = tuning_advice(plan_, epoch)}));
          },
          [&](const Restored& restored) { on_restored(restored); },
          [&](const Saved& saved) { on_saved(saved); },
          [&](const Finished& finished) {
            Collect& results = attempt_->results;
            results.best = finished.best;
            results.checkpointed = finished.checkpointed;
            results.weights_digest = finished.weights_digest;
            for (const ResultFile& file : finished.files) {
              results.files.emplace_back(plan_.processes[process].host, file);
            }
            for (const std::string& warning : finished.warnings) warn(warning);
            finish(process);
          },
          [&](const Failure& failure) { fail(Complaint{.process = process, .failure = failure}); },
      },
      notice);
}

}  // namespace drover
