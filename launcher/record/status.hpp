#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "launcher/record/facts.hpp"

namespace drover::launcher {

/// A process as `status` shows it.
struct ProcessStatus {
  Listed listed;
  /// "pending", "starting", "running", "stopped", "exited", or "lost" where nobody can tell.
  std::string state;
  std::optional<int> pid;
  LiveProcess live;
  std::optional<int> exit_code;
  std::optional<std::string> signal;
};

struct AttemptStatus {
  WallTime started_at = 0;
  bool opened = false;  ///< Whether the barrier opened.
  std::optional<WallTime> first_step_at;
  std::optional<uint64_t> resumed_step;
  std::optional<Verdict> verdict;
};

/// A job's state, accumulated from the facts in its record.
struct Status {
  Created created;  ///< With spares in the places that they have taken.
  std::vector<HostSpec> replaced;
  WallTime created_at = 0;
  Planned planned;
  std::vector<AttemptStatus> attempts{1};
  std::vector<std::string> addresses;
  std::vector<Choice> choices;
  std::optional<Checkpointed> checkpoint;  ///< The latest checkpoint.
  std::map<size_t, int> pids;
  std::map<size_t, ProcessExited> exits;
  std::optional<WallTime> barrier_at;
  std::optional<WallTime> first_step_at;
  std::vector<EpochDone> epochs;
  std::map<std::string, std::map<uint64_t, double>> reported;  ///< By name, and then by step.
  std::vector<std::string> logged_processes;                   ///< Those of all attempts.
  OutputsFetched outputs;                                      ///< In all.
  bool any_started = false;
  std::vector<std::string> warnings;
  std::set<size_t> cleared;  ///< By their HostSpecs' numbers.
  std::set<size_t> dirty;    ///< By their HostSpecs' numbers.
  std::optional<Ended> ended;
  WallTime last_at = 0;  ///< The time of the last fact, up to the job's end.

  Live live;
  bool launcher_lost = false;
  std::optional<Contact> contact;  ///< If the record is a mirror of a coordinator's.
  bool fetched = false;            ///< Whether that coordinator's results have arrived.

  void apply(const Entry& entry);

  JobState state() const;
  bool over() const { return ended || launcher_lost; }
  /// Whether the coordinator cannot be reached, so that this is only the last known state.
  bool is_stale() const { return contact && !contact->failure.empty(); }
  /// Whether the coordinator has files for the launch machine that have not arrived.
  bool awaits_fetch() const {
    return contact && !fetched &&
           ((ended && ended->trained) || outputs.files > 0 || !epochs.empty() || !reported.empty());
  }
  /// Whether hosts may still have files in DROVER_OUTPUT.
  bool may_have_outputs() const { return created.has_outputs && any_started && !outputs.complete; }
  /// The launcher's exit code, once the job is over.
  int exit_code() const;
  double seconds() const;
  std::vector<ProcessStatus> processes() const;
  /// Every host that the job has used, and the hosts that may still have its processes or files.
  std::vector<HostSpec> all_hosts() const;
  std::vector<HostSpec> uncleared_hosts() const;
  bool in_doubt(const HostSpec& host) const {
    return !cleared.contains(host.number) || dirty.contains(host.number);
  }
  bool is_cleared(size_t host) const { return cleared.contains(created.hosts.at(host).number); }
  /// Whether no host confirmed an order to stop, so that the hosts may have saved a last checkpoint
  /// without the launcher.
  bool no_host_cleared() const {
    return std::ranges::none_of(
        created.hosts, [&](const HostSpec& host) { return cleared.contains(host.number); });
  }
  /// The step of the newest checkpoint that a resumed job would find.
  std::optional<uint64_t> saved_step() const {
    return checkpoint ? checkpoint->step : created.lineage.saved_step;
  }
};

/// What `status JOB --json` prints, and `status --json` for each job.
std::string to_json(const Status& status);
std::string to_json(std::span<const Status> jobs);
/// The metrics file of a job that has trained.
std::string metrics_json(const Status& status, const Trained& trained);
/// That of a job that has no result: one that failed, or a user's command.
std::string metrics_json(const Status& status);
/// What `compare --json` prints.
std::string comparison_json(std::span<const Status> jobs);

}  // namespace drover::launcher
