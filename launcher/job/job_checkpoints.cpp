// The job's part in checkpoints: asking for them, and stopping in order once the last is written.

#include <csignal>

#include "base/format.hpp"
#include "launcher/job/job.hpp"

namespace drover {

void Job::on(CheckpointWanted /*unused*/) {
  if (phase_ != Phase::running || !plan_.trains()) {
    return act(Say{"SIGUSR1 asks for a checkpoint, and there is no training to be saved"});
  }
  instruct(plan_.find(process_name(Role::trainer, 0)), Save{});
}

void Job::terminate(const std::string& who) {
  // What a scheduler's signal ended elsewhere may have been heard of first.
  const bool same_signal = outcome_ == JobState::failed &&
                           (departure_ || plan_.config.access.transport == Transport::slurm) &&
                           now_ < stopped_at_ + 2s;
  const bool known = std::exchange(unwanted_, true);
  if (phase_ == Phase::ending ? !same_signal : known) return;
  act(Say{who + " got SIGTERM; stopping the job"});
  wind_down();
}

void Job::on_signalled(size_t host) {
  roster_[host].cut_off = true;
  if (plan_.config.access.transport == Transport::slurm) {
    return terminate("the supervisor on " + plan_.host_name(host));
  }
  // Unless the launcher gets the signal too, that host is going down, and the job is not over.
  const Desertion desertion{.host = host,
                            .why = {.reason = StopReason::signalled, .signal = SIGTERM}};
  if (!begin_saving()) return fail(desertion);
  departure_ = desertion;
}

void Job::wind_down() {
  if (!begin_saving()) stop(JobState::killed, {});
}

bool Job::begin_saving() {
  if (phase_ == Phase::saving) return true;
  if (phase_ != Phase::running || !plan_.trains()) return false;
  phase_ = Phase::saving;
  attempt_->watchdog.progress(now_);
  instruct(std::nullopt, Save{.stop = true});
  return true;
}

void Job::end_saving(const std::string& failure) {
  if (!failure.empty()) warn("no last checkpoint was written: " + failure);
  if (unwanted_ || !departure_) return stop(JobState::killed, {});
  fail(*departure_);
}

void Job::on_saved(const Saved& saved) {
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
  act(Fact(Resumed{.step = restored.step, .epochs = restored.epochs}));
  act(Say{strf("going on from the checkpoint of step {}", restored.step)});
}

}  // namespace drover
