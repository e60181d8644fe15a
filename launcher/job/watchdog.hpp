#pragma once

#include <set>

#include "launcher/job/barrier.hpp"

namespace drover::launcher {

/// Watches the processes' snapshots for a job that has stopped making progress.
class Watchdog {
 public:
  /// The shortest stall timeout under "auto".
  static constexpr Duration least_stall = 30s;
  /// The all-reduce moves 64 KiB, so on any working network it takes milliseconds.
  static constexpr Duration probe_patience = 15s;
  /// The user's PyTorch may take long to make its process group.
  static constexpr Duration command_probe_patience = 1min;
  /// How long a process may sit idle after a child was killed for memory, or take to die of a
  /// signal.
  static constexpr Duration grace_period = 5s;

  Watchdog(const Plan& plan, Instant now)
      : plan_(plan), watched_(plan.processes.size()), moved_(now) {}

  void observe(const protocol::ProcessSnapshot& snapshot, Instant now);
  void observe(const protocol::ChildLost& loss, Instant now) {
    losses_[loss.process] = {loss, now};
  }
  void exited(const protocol::Exited& end, Instant now);
  void progress(Instant now) { moved_ = now; }

  /// The reason to end the job, if there is one.
  std::optional<Incident> alarm(const Barrier& barrier, Instant now) const;
  /// For a user's command under "auto": a stall to warn of, at growing intervals.
  std::optional<Stall> suspicion(Instant now);

  /// Whether the processes themselves have just made progress, so that they could save their work.
  bool is_moving(Instant now) const { return now - beat_ < std::max<Duration>(2s, longest_gap_); }
  /// Whether to stop waiting for a last checkpoint that has been asked for.
  bool given_up_saving(Instant now) const;
  const protocol::ProcessSnapshot* snapshot(size_t process) const;
  std::vector<protocol::ProcessSnapshot> snapshots() const;

 private:
  struct Watched {
    bool alive = false;  ///< It has a snapshot, and has not exited.
    protocol::ProcessSnapshot snapshot;
    Instant moved;
    Instant stopped_since;
    Instant handling_since;
  };

  Duration learned_limit() const;

  std::optional<Incident> process_alarm(Instant now) const;

  const Plan& plan_;
  std::vector<Watched> watched_;  ///< By process.
  std::set<size_t> stopped_;
  std::set<size_t> in_handlers_;
  std::map<size_t, std::pair<protocol::ChildLost, Instant>> losses_;
  std::map<size_t, std::pair<protocol::Exited, Instant>>
      terminations_;  ///< Of samplers, by their trainer.
  Instant moved_;
  Instant beat_;
  bool stepped_ = false;
  Duration longest_gap_{};
  Instant suspected_;
};

}  // namespace drover::launcher
