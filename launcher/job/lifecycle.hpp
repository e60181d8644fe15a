#pragma once

#include "launcher/job/context.hpp"
#include "launcher/job/phases.hpp"

namespace drover::launcher {

/// The job's phase, and every transition from one to another. Nothing else changes the phase.
///
///   from          when                                      to
///   Checking      every host has answered and been probed   Copying
///   Copying       every host has its files                  Gathering
///   Copying       the same, and preflight waited for some   Checking
///   Gathering     all have passed the last gate             Running
///   Gathering     NCCL's probe hangs or fails               Regrouping
///   Regrouping    the processes are gone                    Gathering, in a new attempt
///   Running       a stop or a failure leaves work to save   Saving
///   Running       the trainers and command.after finish     TearingDown
///   Saving        the checkpoint is written or given up     TearingDown
///   any of those  any other failure or stop                 TearingDown
///   TearingDown   every host is cleared or given up         Closing
///   TearingDown   the same, and a restart is due            Checking, in a new attempt
///   Closing       the supervisors have exited, or 10 s pass Closed
///
/// A job's outcome changes only in TearingDown: a success becomes a failure if its results cannot
/// be downloaded, and either becomes `killed` if that was asked for in time.
class Lifecycle {
 public:
  explicit Lifecycle(JobContext& job);

  /// The phase's data, or null in another phase. Any transition ends its life.
  template <class Kind>
  Kind* in() {
    return std::get_if<Kind>(&phase_);
  }
  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(phase_) || ...);
  }
  /// Whether the attempt is being torn down with this outcome.
  bool ends_as(JobState outcome) const;

  /// After preflight has taken an answer. `probe` is what it wants the hosts to do next.
  void continue_preflight(const std::optional<protocol::Probe>& probe);
  void note_copied(const Copied& copied);
  void arrive(size_t process, const protocol::Reached& reached);
  /// A host has ended its processes for another probe. It has `survivors` if some would not die.
  void regroup(size_t host, bool survivors);
  /// For a trainer, or for a process of command.after.
  void finish(size_t process);

  void fail(Incident incident);
  /// For a failure that leaves the trainers able to write a checkpoint.
  void save_and_fail(Incident incident);
  /// Ends the job as killed, after a last checkpoint if it can have one.
  void wind_down();
  /// `failure` says why there is no last checkpoint, if there is none.
  void end_saving(const std::string& failure);
  void stop(JobState outcome, protocol::Stop how = {});

  /// After every event: leaves TearingDown or Closing, if all that it waits for has happened.
  void settle();

 private:
  Checking new_preflight(int copies_before) const;
  /// The attempt takes over the plan and the sites that preflight has so far.
  void adopt(const Preflight& preflight);
  void begin_copying(int round);
  void end_copying(int round);
  void start_processes();
  StartContext start_context() const;
  /// NCCL reads its environment only once, so other settings are tried in new processes.
  void retry_nccl_probe(NcclFailure failure);
  /// Whether the job goes on, now that the probe has worked.
  bool accept_probe();
  void begin_after_step();
  /// False if there is nothing to save.
  bool begin_saving();
  RestartPolicy::Retry next_retry(Setback setback) const;
  void conclude(const TearingDown& teardown);
  void restart(RestartPolicy::Retry retry, const Verdict& verdict, const HostChange& change);
  void begin_attempt(Plan plan, std::vector<Site> sites, Restarted fact);
  void close(Closing& closing);

  JobContext& job_;
  bool placed_ = false;  ///< Some preflight has passed. Later ones keep its trainers and device.
  std::vector<Choice> choices_;  ///< Its choices, or those of the job that is resumed.
  bool opened_ = false;          ///< Some attempt's barrier has opened.
  std::optional<NcclFailure> nccl_failure_;
  Phase phase_;
};

}  // namespace drover::launcher
