#include "launcher/report/timeline.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

class TimelineBuilder {
 public:
  void hear(const Entry& entry) {
    now_ = entry.time;
    std::visit([this](const auto& fact) { on(fact); }, entry.fact);
  }

  std::vector<Moment> finish() {
    close_runs();
    std::ranges::stable_sort(moments_, {}, &Moment::time);
    return std::move(moments_);
  }

 private:
  /// Consecutive facts of one kind, which are shown as one moment.
  struct Run {
    WallTime first = 0;
    WallTime last = 0;
    std::vector<std::string> subjects;
  };

  void on(const Created& fact) {
    if (fact.hosts.empty())
      return say(strf("handed to {} from {}", fact.coordinator, fact.machine));
    say(strf("launched on {} from {}{}", counted(fact.hosts.size(), "host"), fact.machine,
             fact.lineage.resumed_from ? ", resuming " + *fact.lineage.resumed_from : ""));
  }
  void on(const Planned& fact) { planned_ = fact; }
  void on(const Addressed& /*fact*/) { say("preflight passed"); }
  void on(const ProcessStarted& fact) { extend(process_runs_["started"], name_of(fact.process)); }
  void on(const Restarted& fact) {
    if (fact.verdict) say(strf("attempt {} failed: {}", fact.attempt - 1, fact.verdict->summary));
    std::string spares;
    for (const Substitution& move : fact.spares) spares += ", with the spare " + move.spare.name;
    if (!fact.dropped.empty())
      spares += strf(", with {} fewer", counted(fact.dropped.size(), "host"));
    say(strf("attempt {} began{}", fact.attempt, spares));
  }
  void on(BarrierOpened /*fact*/) { say("the barrier opened"); }
  void on(FirstStep /*fact*/) { say("the first step was taken"); }
  void on(const Checkpointed& fact) { extend(checkpoints_, std::to_string(fact.step)); }
  void on(const Resumed& fact) { say(strf("went on from the checkpoint of step {}", fact.step)); }
  void on(const EpochDone& fact) { extend(epochs_, std::to_string(fact.epoch)); }
  void on(const MetricsReported& /*fact*/) {}
  void on(const MemoryHeld& /*fact*/) {}
  void on(const OutputsFetched& fact) {
    if (fact.files > 0) say(strf("fetched {} of DROVER_OUTPUT", counted(fact.files, "file")));
  }
  void on(const ProcessExited& fact) {
    std::string end = fact.exit_code ? strf("exited with code {}", *fact.exit_code) : "ended";
    if (fact.signal) end = "ended by " + *fact.signal;
    extend(process_runs_[end], name_of(fact.process));
  }
  void on(const Warned& fact) { say("warning: " + fact.text); }
  void on(const HostCleared& /*fact*/) {}
  void on(const HostDirty& /*fact*/) {}
  void on(const Ended& fact) { say(strf("{}; {}", name(fact.state), fact.leftovers)); }

  std::string name_of(size_t process) const {
    return process < planned_.processes.size() ? planned_.processes[process].name : "a process";
  }

  void extend(Run& run, std::string subject) const {
    if (run.subjects.empty()) run.first = now_;
    run.last = now_;
    run.subjects.push_back(std::move(subject));
  }

  void say(std::string text) {
    close_runs();
    moments_.push_back({now_, std::move(text)});
  }

  void close_runs() {
    if (const auto& numbers = epochs_.subjects; !numbers.empty()) {
      moments_.push_back({epochs_.last, numbers.size() == 1 ? strf("epoch {} was done", numbers[0])
                                                            : strf("epochs {} to {} were done",
                                                                   numbers[0], numbers.back())});
    }
    if (const auto& steps = checkpoints_.subjects; !steps.empty()) {
      moments_.push_back(
          {checkpoints_.last, steps.size() == 1
                                  ? strf("a checkpoint of step {} was written", steps[0])
                                  : strf("{} checkpoints were written, the last of step {}",
                                         steps.size(), steps.back())});
    }
    for (const auto& [deed, run] : process_runs_) {
      moments_.push_back({run.first, strf("{} {}", listed(run.subjects, 4), deed)});
    }
    epochs_ = checkpoints_ = {};
    process_runs_.clear();
  }

  WallTime now_ = 0;
  Planned planned_;
  Run epochs_;
  Run checkpoints_;
  std::map<std::string, Run> process_runs_;  ///< Of processes.
  std::vector<Moment> moments_;
};

}  // namespace

std::vector<Moment> timeline(std::span<const Entry> entries) {
  TimelineBuilder builder;
  for (const Entry& entry : entries) builder.hear(entry);
  return builder.finish();
}

}  // namespace drover::launcher
