#pragma once

#include "launcher/job/stop_requests.hpp"

namespace drover::launcher {

/// A job as a state machine: `(state, event) -> actions`. It does no I/O and reads no clock. It
/// hands each event to the part that knows it, and Lifecycle has the phases that those move it
/// through.
class Job {
 public:
  static constexpr Duration tick_interval = 100ms;

  /// The hosts are being connected to, from `now`.
  Job(const Plan& plan, Identity identity, Goal goal, Instant now)
      : job_(plan, std::move(identity), goal, now), real_now_(now) {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() = default;

  std::vector<Action> handle(const Event& event, Instant now);
  /// When it wants its next Tick; never, once it has ended.
  std::optional<Instant> next_tick() const;

  /// The present attempt's. Any event may replace it, until the attempt's processes have started.
  const Plan& plan() const { return job_.plan(); }
  Case evidence() const { return job_.attempt->evidence(); }
  int attempt() const { return job_.identity.attempt; }
  Live live() const {
    return {.hosts = job_.hosts.live(job_.now), .processes = job_.attempt->live()};
  }

 private:
  void on(Tick);
  void on(const Reported& reported);
  void on(const Obstacle& obstacle);
  void on(const Hangup& hangup);
  void on(const Swept& swept);
  void on(const Interrupted& interruption) { stops_.interrupt(interruption); }
  void on(const Terminated& termination) { stops_.terminate("the launcher", termination.signal); }
  void on(const CheckpointWanted& request) { stops_.ask_for_checkpoint(request.signal); }
  void on(const Copied& copied) { lifecycle_.note_copied(copied); }
  void on(const Collected& collected);
  void on(const LocalFault& fault);
  /// Only the supervisors' exits and the last sweeps still matter.
  void on_closing(const Event& event, Closing& closing);

  JobContext job_;
  Lifecycle lifecycle_{job_};
  StopRequests stops_{job_, lifecycle_};
  Instant real_now_;
};

}  // namespace drover::launcher
