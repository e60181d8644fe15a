#pragma once

#include "launcher/job/attempt.hpp"
#include "launcher/job/host_table.hpp"

namespace drover::launcher {

/// When and where an attempt was stopped.
struct Setback {
  enum class Stage { preflight, copying, processes };
  Stage stage = Stage::processes;
  Instant time;
};

/// Decides whether a failed attempt is followed by another, when, and on which hosts.
class RestartPolicy {
 public:
  enum class Retry {
    none,
    free,  ///< The attempt only lost a connection before any process was started.
    restart,
  };

  /// So many failures of one kind, with no progress between them, will not be the last.
  static constexpr int most_alike = 3;

  RestartPolicy(const Config& config, const HostTable& hosts) : config_(config), hosts_(hosts) {}

  int restarts_used() const { return used_; }

  /// A step further than any attempt has come, or a new checkpoint, is progress.
  void note_step(uint64_t step);
  void note_progress() { progressed_ = true; }
  /// Preflight has passed, or has passed as far as it can without the runtime.
  void note_preflight_passed();
  void note_processes_started() { broken_copies_ = 0; }

  Retry next_retry(const Attempt& attempt, Setback setback) const;
  /// When that retry may begin.
  Instant retry_time(Retry retry, const Attempt& attempt, Setback setback) const;
  /// Takes the retry. Returns what becomes of the lost hosts; or nothing if there is to be no
  /// other attempt, and then the verdict's evidence says why.
  std::optional<HostChange> take(Retry retry, const Attempt& attempt, Setback setback,
                                 Verdict& verdict, Instant now);

  /// Whether the preflight that follows a failure tries this host again.
  bool waits_for(const Obstacle& obstacle, Instant now) const;
  /// When it stops doing so.
  std::optional<Instant> deadline() const { return recovery_ ? recovery_->deadline : std::nullopt; }

 private:
  /// Lasts from a failure until the next preflight has passed.
  struct Recovery {
    std::optional<Instant> deadline;  ///< For hosts to answer.
    std::string complaint;            ///< For the verdict, if they do not.
    int free_retries = 0;
  };

  bool is_overdue(Instant time) const { return time >= deadline().value_or(Instant::max()); }
  HostChange choose_hosts(const Attempt& attempt) const;
  void explain_giving_up(const Attempt& attempt, Setback setback, Verdict& verdict) const;
  /// False if the failure repeats itself.
  bool count_restart(Verdict& verdict);

  const Config& config_;
  const HostTable& hosts_;
  int used_ = 0;
  size_t spares_used_ = 0;
  bool too_large_ = false;  ///< For fewer hosts, when that was last asked.
  int broken_copies_ = 0;   ///< Since processes were last started.
  bool preflight_passed_ = false;
  std::optional<Recovery> recovery_;

  uint64_t furthest_step_ = 0;
  bool progressed_ = false;
  std::optional<Verdict> last_verdict_;
  int alike_ = 0;
};

}  // namespace drover::launcher
