// The job's part in checkpoints: asking for them, and stopping in order once the last is written.

#include <algorithm>

#include "base/format.hpp"
#include "launcher/job/job.hpp"

namespace drover {

void Job::on(const CheckpointWanted& wish) {
  if (phase_ != Phase::running || plan_.inference) {
    return act(Say{signal_name(wish.signal) +
                   " asks for a checkpoint, and there is no training to be saved"});
  }
  if (plan_.trains()) return instruct(plan_.find(process_name(Role::trainer, 0)), Save{});
  act(Say{strf("passing {} on to the trainers", signal_name(wish.signal))});
  broadcast(Forward{.signal = wish.signal, .processes = plan_.in_role(Role::trainer)});
}

void Job::on(const Terminated& termination) {
  terminate("the launcher", termination.signal);
}

void Job::terminate(const std::string& who, int signal) {
  // What a scheduler's signal ended elsewhere may have been heard of first.
  const bool deserted = std::ranges::any_of(evidence().all<Desertion>(), [](const Desertion& left) {
    return left.why.reason == StopReason::signalled;
  });
  const bool same_signal = outcome_ == JobState::failed &&
                           (deserted || plan_.config.access.transport == Transport::slurm) &&
                           now_ < stopped_at_ + 2s;
  const bool known = std::exchange(unwanted_, true);
  if (phase_ == Phase::ending ? !same_signal : known) return;
  act(Say{strf("{} got {}; stopping the job", who, signal_name(signal))});
  wind_down();
}

void Job::on_departing(size_t host, const Stopping& why) {
  roster_[host].cut_off = true;
  if (why.signal == SIGTERM && plan_.config.access.transport == Transport::slurm) {
    return terminate("the supervisor on " + plan_.host_name(host));
  }
  // Unless the launcher gets a signal too, only that host is going, and the job is not over.
  save_and_fail(Desertion{.host = host, .why = why});
}

void Job::save_and_fail(Incident incident) {
  if (!begin_saving()) return fail(std::move(incident));
  incidents_.push_back(std::move(incident));
}

void Job::wind_down() {
  if (!begin_saving()) stop(JobState::killed, {});
}

bool Job::begin_saving() {
  if (phase_ == Phase::saving) return true;
  if (phase_ != Phase::running || !plan_.trains() || attempt_->saved_last) return false;
  phase_ = Phase::saving;
  attempt_->watchdog.progress(now_);
  instruct(std::nullopt, Save{.stop = true});
  return true;
}

void Job::end_saving(const std::string& failure) {
  if (!failure.empty()) warn("no last checkpoint was written: " + failure);
  stop(unwanted_ ? JobState::killed : JobState::failed, {});
}

void Job::on_saved(const Saved& saved) {
  if (saved.stopping && std::exchange(attempt_->saved_last, true)) return;
  if (saved.failure.empty()) {
    plan_.lineage.saved_step = saved.step;
    restarts_.note_progress();
    act(Fact(Checkpointed{.step = saved.step, .bytes = saved.bytes, .seconds = saved.seconds}));
    if (saved.asked || saved.stopping) {
      act(Say{strf("wrote a checkpoint of step {}: {} in {}", saved.step, format_size(saved.bytes),
                   format_duration(saved.seconds))});
    }
  } else if (!saved.stopping) {
    warn(strf("the checkpoint of step {} was given up, and any earlier ones are kept: {}",
              saved.step, saved.failure));
  }
  if (saved.stopping && phase_ == Phase::saving) end_saving(saved.failure);
}

void Job::on_restored(const Restored& restored) {
  for (const std::string& warning : restored.warnings) warn(warning);
  if (restored.warnings.empty() && restored.step < plan_.lineage.saved_step) {
    warn(strf("the checkpoint of step {} is gone", plan_.lineage.saved_step.value_or(0)));
  }
  plan_.lineage.saved_step = restored.step;
  restarts_.note_step(restored.step);  // The hosts may have saved it with no launcher there.
  act(Fact(Resumed{.step = restored.step, .epochs = restored.epochs}));
  act(Say{strf("going on from the checkpoint of step {}", restored.step)});
}

}  // namespace drover
