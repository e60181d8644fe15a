#include "launcher/job/stop_requests.hpp"

#include "base/format.hpp"

namespace drover::launcher {

void StopRequests::interrupt(const Interrupted& interruption) {
  const bool now = interruption.now || std::exchange(interrupted_, true);
  job_.unwanted = true;
  if (!lifecycle_.is<TearingDown>()) {
    job_.actions.notice(now ? "killing the job" : "stopping the job; a second Ctrl-C kills it");
    now ? lifecycle_.stop(JobState::killed, {.now = true}) : lifecycle_.wind_down();
  } else if (now && !job_.hurried) {
    job_.actions.notice("killing the job");
    job_.actions.broadcast(protocol::Stop{.now = true});
  }
  if (!now) return;
  job_.hurried = true;
  for (const size_t host : job_.hosts.in(HostTable::State::sweeping))
    job_.hosts.give_up(host, job_.now);
  TearingDown& teardown = *lifecycle_.in<TearingDown>();
  if (std::exchange(teardown.collecting, false)) teardown.outcome = JobState::killed;
}

void StopRequests::terminate(const std::string& who, int signal) {
  const bool known = std::exchange(job_.unwanted, true);
  if (const TearingDown* teardown = lifecycle_.in<TearingDown>()) {
    // What a scheduler's signal ended elsewhere may have been heard of first.
    const bool signalled = std::ranges::any_of(
        job_.attempt->evidence().all<SupervisorExit>(), [](const SupervisorExit& left) {
          return left.why.reason == protocol::StopReason::signalled;
        });
    const bool same_signal = teardown->outcome == JobState::failed &&
                             (signalled || job_.spec->config.access.traits().scheduled) &&
                             job_.now < teardown->setback.time + 2s;
    if (!same_signal) return;
  } else if (known) {
    return;
  }
  job_.actions.notice(strf("{} got {}; stopping the job", who, signal_name(signal)));
  lifecycle_.wind_down();
}

void StopRequests::ask_for_checkpoint(int signal) {
  const Plan& plan = job_.plan();
  const ProcessTraits trainers = plan.trainers();
  if (!lifecycle_.is<Running>() || (!trainers.saves && !trainers.is_user_code)) {
    return job_.actions.notice(signal_name(signal) +
                               " asks for a checkpoint, and there is no training to be saved");
  }
  const std::vector<size_t> ranks = plan.in_role(protocol::Role::trainer);
  if (trainers.saves) return job_.actions.instruct(plan, ranks[0], protocol::Save{});
  job_.actions.notice(strf("passing {} on to the trainers", signal_name(signal)));
  job_.actions.broadcast(protocol::Forward{.signal = signal, .processes = ranks});
}

}  // namespace drover::launcher
