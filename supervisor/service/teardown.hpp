#pragma once

#include "supervisor/process/gang.hpp"
#include "supervisor/service/shm_watch.hpp"

namespace drover::supervisor {

/// Ends the process tree: a wait, then SIGTERM, then SIGKILL until nothing is left.
class Teardown {
 public:
  /// `cleared` is called once.
  Teardown(Loop& loop, ProcessTable& process_table, Gang& gang, ShmWatch& shm,
           std::function<void(const protocol::Cleared&)> cleared);

  /// The time from SIGTERM to SIGKILL.
  void set_grace(Timeout grace);

  /// May be called again, to hurry.
  void begin(protocol::Stop how);
  void tree_empty();
  bool begun() const { return phase_ != Phase::living; }
  bool done() const { return phase_ == Phase::cleared; }

 private:
  /// The phase only moves forward.
  enum class Phase { living, lingering, terminated, killed, cleared };

  void terminate();
  void kill_all();

  ProcessTable& process_table_;
  Gang& gang_;
  ShmWatch& shm_;
  std::function<void(const protocol::Cleared&)> report_;
  Timeout grace_ = 5s;
  Phase phase_ = Phase::living;
  Alarm deadline_;
  Instant killed_at_;
  protocol::Cleared cleared_;
};

}  // namespace drover::supervisor
