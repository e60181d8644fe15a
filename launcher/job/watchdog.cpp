#include "launcher/job/watchdog.hpp"

#include <csignal>
#include <utility>

namespace drover::launcher {
namespace {

Duration between(Instant earlier, Instant later) {
  return std::chrono::duration_cast<Duration>(later - earlier);
}

}  // namespace

void Watchdog::observe(const protocol::ProcessSnapshot& snapshot, Instant now) {
  Watched& watched = watched_.at(snapshot.process);
  if (!std::exchange(watched.alive, true)) watched.moved = now;
  if (snapshot.state == 'T') {
    stopped_.insert(snapshot.process);
  } else {
    stopped_.erase(snapshot.process);
  }
  if (snapshot.stopped_pid != watched.snapshot.stopped_pid) watched.stopped_since = now;
  if (snapshot.handling == 0) {
    in_handlers_.erase(snapshot.process);
  } else if (plan_.processes[snapshot.process].traits.exits_in_handler &&
             in_handlers_.insert(snapshot.process).second) {
    watched.handling_since = now;
  }
  if (snapshot.beats != watched.snapshot.beats) {
    // How long loading took says nothing of how long a step takes.
    if (stepped_ || !plan_.trainers().has_progress_page)
      longest_gap_ = std::max(longest_gap_, between(moved_, now));
    moved_ = beat_ = watched.moved = now;
  }
  stepped_ |= snapshot.step > 0U;
  watched.snapshot = snapshot;
}

void Watchdog::exited(const protocol::Exited& end, Instant now) {
  const PlannedProcess& process = plan_.processes[end.process];
  if (process.role == protocol::Role::sampler && end.status.signal == SIGTERM) {
    terminations_.try_emplace(end.process - 1 - process.sampler, end, now);
  }
  watched_[end.process] = {};
  stopped_.erase(end.process);
  in_handlers_.erase(end.process);
  moved_ = now;
}

const protocol::ProcessSnapshot* Watchdog::snapshot(size_t process) const {
  return watched_[process].alive ? &watched_[process].snapshot : nullptr;
}

std::vector<protocol::ProcessSnapshot> Watchdog::snapshots() const {
  std::vector<protocol::ProcessSnapshot> all;
  all.reserve(watched_.size());
  for (const Watched& watched : watched_) {
    if (watched.alive) all.push_back(watched.snapshot);
  }
  return all;
}

Duration Watchdog::learned_limit() const {
  // Until a step has been seen, nothing is known of how long one takes.
  const Duration unknown = plan_.trainers().has_progress_page && !stepped_
                               ? plan_.config().timeouts.rendezvous.value_or(24h)
                               : 0ms;
  return std::max({least_stall, unknown, 10 * longest_gap_});
}

std::optional<Incident> Watchdog::process_alarm(Instant now) const {
  const Timeout& paused = plan_.config().timeouts.paused;
  for (const size_t process : stopped_) {
    const Watched& watched = watched_[process];
    const Duration stopped_for = between(watched.stopped_since, now);
    if (paused && stopped_for >= *paused)
      return Pause{.snapshot = watched.snapshot, .length = stopped_for};
  }
  for (const size_t process : in_handlers_) {
    const Watched& watched = watched_[process];
    const Duration length = between(watched.handling_since, now);
    if (length >= grace_period)
      return HungHandler{.process = process, .signal = watched.snapshot.handling, .length = length};
  }
  for (const auto& [trainer, termination] : terminations_) {
    if (snapshot(trainer) != nullptr && now >= termination.second + grace_period)
      return Termination{termination.first};
  }
  for (const auto& [process, loss] : losses_) {
    if (snapshot(process) == nullptr) continue;
    // The process may print an error at once. Any later activity means that it has recovered.
    const Watched& watched = watched_[process];
    const auto& [child_lost, time] = loss;
    const bool idle = watched.moved < time + 2s && watched.snapshot.cpu < 0.1;
    if (idle && now >= time + grace_period && now < time + 2 * grace_period) return child_lost;
  }
  return std::nullopt;
}

std::optional<Incident> Watchdog::alarm(const Barrier& barrier, Instant now) const {
  if (auto found = process_alarm(now)) return found;
  const Timeouts& timeouts = plan_.config().timeouts;
  const Duration still = between(moved_, now);
  if (!barrier.open()) {
    if (!timeouts.rendezvous) return std::nullopt;
    Duration patience = *timeouts.rendezvous;
    // NCCL first maps out the GPUs and links of the whole job, which can take minutes.
    if (barrier.gate() == protocol::Gate::probed && !plan_.on_gpus()) {
      patience = std::min(patience,
                          plan_.trainers().is_user_code ? command_probe_patience : probe_patience);
    }
    if (still < patience) return std::nullopt;
    return Absence{.gate = barrier.gate(),
                   .missing = barrier.missing(),
                   .snapshots = snapshots(),
                   .length = still};
  }
  if (timeouts.stall && still >= *timeouts.stall) {
    return Stall{.snapshots = snapshots(), .length = still};
  }
  if (timeouts.learn_stall && !plan_.trainers().is_user_code && still >= learned_limit()) {
    return Stall{.snapshots = snapshots(), .length = still, .longest_gap = longest_gap_};
  }
  return std::nullopt;
}

bool Watchdog::given_up_saving(Instant now) const {
  const Duration patience =
      std::max<Duration>({plan_.config().timeouts.stop.value_or(24h), 5s, 3 * longest_gap_});
  return between(moved_, now) >= patience;
}

std::optional<Stall> Watchdog::suspicion(Instant now) {
  const Duration still = between(moved_, now);
  if (!plan_.trainers().is_user_code || !plan_.config().timeouts.learn_stall) return std::nullopt;
  if (still < std::max(learned_limit(), 4 * between(moved_, suspected_))) return std::nullopt;
  suspected_ = now;
  return Stall{.snapshots = snapshots(), .length = still};
}

}  // namespace drover::launcher
