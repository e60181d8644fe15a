#pragma once

#include <set>

#include "launcher/diagnosis/incident.hpp"

namespace drover::launcher {

/// Checks the supervisors' Waits for proof that a user's command hangs. Silence is no such proof:
/// one process that works or sleeps keeps the job alive, however long it takes.
class HangWatch {
 public:
  /// How long the proof must stand under "auto".
  static constexpr Duration patience = 1min;
  /// How long a Python that has failed may wait for the others, which may be exiting too.
  static constexpr Duration exit_patience = 3s;

  HangWatch(const Plan& plan, Instant now) : plan_(plan), excused_(now), moving_(now) {}

  void observe(size_t host, const protocol::Waits& waits, Instant now);
  /// One of Drover's own processes is at work.
  void note_work(Instant now) { moving_ = now; }
  void exited(size_t process) { exited_.insert(process); }
  /// Discards the evidence until now, for example while a host is silent.
  void excuse(Instant now) { excused_ = now; }

  /// The Pythons that have failed and do not exit, once one has lingered for long enough.
  std::vector<Uncaught> failures(Instant now) const;
  std::optional<Hang> alarm(Instant now);
  /// The latest waits from each host.
  std::vector<protocol::ProcessWait> waits() const;

 private:
  enum class Motion { moving, unclear, none };

  Motion motion(std::span<const protocol::ProcessWait> all) const;
  bool all_in_collectives(std::span<const protocol::ProcessWait> all) const;
  std::optional<size_t> missed_peer(const protocol::ProcessWait& wait) const;

  const Plan& plan_;
  std::map<size_t, protocol::Waits> latest_;  ///< By host.
  std::set<size_t> exited_;
  Instant excused_;
  Instant moving_;  ///< When the job last may have made progress.
  Instant next_look_;
  // When each was first seen.
  std::map<size_t, std::map<protocol::DeadLink, Instant>> dead_links_;  ///< By host.
  std::map<size_t, std::map<size_t, std::pair<protocol::ProcessWait, Instant>>>
      failures_;                             ///< By host.
  std::map<size_t, Instant> missing_peers_;  ///< By waiter.
};

}  // namespace drover::launcher
