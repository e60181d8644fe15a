#pragma once

#include <csignal>
#include <memory>

#include "launcher/job/forecast.hpp"
#include "launcher/job/hang_watch.hpp"
#include "launcher/job/preflight.hpp"
#include "launcher/job/restarts.hpp"
#include "launcher/job/roster.hpp"
#include "launcher/job/watchdog.hpp"

namespace drover {

Planned listing(const Plan& plan);

/// The life of a job, as `(state, event) -> actions`. It does no I/O and reads no clock.
///
///   phase       ends when                                and then
///   preflight   every host has answered and been probed  files are copied where they are lacking
///   copying     every host has them                      processes are started; or if the runtime
///                                                        was among them, preflight again
///   gathering   all have passed the last gate            the job is running
///   regrouping  a gang whose NCCL hung is gone           the next is started, and gathers
///   running     every trainer has finished, and then any the results are collected; all is stopped
///               command.after
///   saving      a last checkpoint is written or given up all is stopped
///   ending      every host is cleared or given up        Ended; or after a failure, preflight
///
/// A failure or an interruption leads from any phase straight to `ending`, unless healthy trainers
/// have work to save. In a later attempt, preflight waits for hosts that do not answer.
class Job {
 public:
  enum class Goal { run, check };
  static constexpr Duration tick_interval = 100ms;

  /// The hosts are being connected to, from `now`.
  Job(Plan plan, Identity identity, Goal goal, Instant now);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() = default;

  std::vector<Action> handle(const Event& event, Instant now);
  /// When it wants its next Tick; never, once it has ended.
  std::optional<Instant> next_tick() const;

  const Plan& plan() const { return plan_; }
  Case evidence() const {
    return {.plan = plan_, .sites = preflight_->sites(), .incidents = incidents_};
  }
  int attempt() const { return identity_.attempt; }
  Live live() const;
  /// Corrects the end, for hosts whose supervisors were not seen to exit after it.
  void doubt(const std::set<size_t>& hosts, Ended& ended);

 private:
  enum class Phase { preflight, copying, gathering, regrouping, running, saving, ending, ended };

  /// What starts afresh with each gang of processes.
  struct Attempt {
    Attempt(const Plan& plan, Instant now)
        : barrier(plan), watchdog(plan, now), hangs(plan, now), forecast(plan) {}

    Barrier barrier;
    Watchdog watchdog;
    HangWatch hangs;
    Forecast forecast;
    std::set<size_t> finished;
    Collect results;
    std::optional<Instant> opened;
    bool stepped = false;
    bool runtime_sent = false;
    bool saved_last = false;   ///< The trainers have written their last checkpoint, and stopped.
    bool after_begun = false;  ///< command.after.
  };

  /// What follows a failed attempt.
  enum class Retry {
    none,
    free,  ///< It only lost a connection before any process was started.
    restart,
  };

  /// From a failure until the next preflight has passed.
  struct Recovery {
    std::optional<Instant> deadline;  ///< For hosts to answer.
    std::string complaint;            ///< For the verdict, if they do not.
    int free_retries = 0;
  };

  /// A stall for which the hosts have been asked where their processes wait.
  struct Inquiry {
    Stall stall;
    bool fatal = false;
    size_t awaited = 0;
    Instant deadline;
  };

  // Events.
  void on(Tick);
  void on(const Reported& reported);
  void on(const Obstacle& obstacle);
  void on(const Hangup& hangup);
  void on(const Swept& swept);
  void on(const Interrupted& interruption);
  void on(const Terminated& termination);
  void on(const CheckpointWanted& wish);
  void on(const Copied& copied);
  void on(const Collected& collected);
  void on(const LocalFault& fault);

  // Supervisors' reports, and the runtime's notices inside them.
  void on_report(size_t host, const Report& report);
  void on_sample(size_t host, const Sample& sample);
  void on_exit(const Exited& end);
  void on_cleared(size_t host, const Cleared& cleared);
  void on_notice(size_t process, const Notice& notice);

  // Transitions.
  void continue_preflight(const std::optional<Probe>& probe);
  /// Whether preflight has passed so far, and needs the runtime to finish.
  bool must_bring_runtime() const;
  void copy_cargo();
  void leave_preflight();
  void start_processes();
  void arrive(size_t process, const Reached& reached);
  /// For a trainer, or for a process of command.after.
  void finish(size_t process);
  void begin_after_step();
  void fail(Incident incident);
  void stop(JobState outcome, Stop how);
  /// A probe that failed because a supervisor or its host was lost says nothing of the network.
  void excuse_paths();
  void conclude();

  // Checkpoints, and the orderly stop.
  void terminate(const std::string& who, int signal = SIGTERM);
  void on_departing(size_t host, const Stopping& why);
  /// For a failure that leaves the trainers able to write a checkpoint.
  void save_and_fail(Incident incident);
  /// Ends the job as killed, after a last checkpoint if it can have one.
  void wind_down();
  /// False if there is nothing to save.
  bool begin_saving();
  void end_saving(const std::string& failure);
  void on_saved(const Saved& saved);
  void on_restored(const Restored& restored);

  // Restarts.
  Retry next_retry() const;
  /// When the next attempt may begin.
  Instant retry_time(Retry retry) const;
  /// False if it gives up, and then the verdict says why.
  bool restart(Verdict& verdict, Retry retry);
  void reconnect(const std::map<size_t, HostSpec>& spares);
  /// False if the host is not to be waited for.
  bool await_host(const Obstacle& obstacle);
  void redial_hosts();
  /// By host: the spare that takes its place, if one does.
  std::map<size_t, HostSpec> choose_spares() const;
  void begin_attempt(Restarted fact);

  // Stalls of a user's command.
  void inquire(Stall stall, bool fatal);
  void on_waits(size_t host, const Waits& waits);
  /// False if nothing shows that it hangs.
  bool end_hang();
  void close_inquiry();

  // The ladder of NCCL's settings.
  /// False if the alarm is about something else.
  bool climb_ladder(const Incident& alarm);
  void regroup(size_t host);
  /// Whether the job goes on, now that the probe has worked.
  bool accept_probe();

  void clear(size_t host);
  void give_up(size_t host, std::string doubt);
  void broadcast(const Order& order);
  void instruct(std::optional<size_t> process, const Instruction& instruction);
  void warn(std::string text) { act(Fact(Warned{std::move(text)})); }
  template <class Kind>
  void act(Kind action) {
    actions_.emplace_back(std::move(action));
  }

  Plan plan_;
  Identity identity_;
  Goal goal_;
  Instant real_now_;
  Instant now_;  ///< Stands still while the launcher itself is held up.
  std::vector<Action> actions_;

  Phase phase_ = Phase::preflight;
  Roster roster_{plan_};
  std::unique_ptr<Preflight> preflight_ = std::make_unique<Preflight>(plan_, identity_, false);
  std::unique_ptr<Attempt> attempt_ = std::make_unique<Attempt>(plan_, now_);
  Restarts restarts_{plan_.config.restarts};
  std::optional<Recovery> recovery_;
  int broken_copies_ = 0;  ///< Since processes were last started.
  size_t spares_used_ = 0;
  bool placed_ = false;         ///< Some preflight has passed.
  bool copying_began_ = false;  ///< Or has passed as far as it can without the runtime.
  bool opened_ = false;         ///< Some attempt's barrier has.
  Instant all_quiet_at_;        ///< When a host that was given up will have ended its processes.
  std::set<size_t> regrouped_;
  size_t rung_ = 0;  ///< Of nccl_ladder().
  std::optional<NcclHang> nccl_hang_;
  JobState outcome_ = JobState::succeeded;
  std::vector<Incident> incidents_;
  std::optional<Inquiry> inquiry_;
  Instant stopped_at_;
  Phase stopped_in_ = Phase::preflight;
  bool interrupted_ = false;
  bool unwanted_ = false;  ///< Somebody has asked for the job's end.
  bool hurried_ = false;
  size_t copies_ = 0;  ///< Those not yet answered.
  bool collecting_ = false;
  std::optional<Trained> trained_;
};

}  // namespace drover
