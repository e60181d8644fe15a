#pragma once

// The phases of a job, each with the data that only it has. lifecycle.cpp has the transitions.

#include "launcher/job/preflight.hpp"
#include "launcher/job/restart_policy.hpp"

namespace drover::launcher {

/// Hosts are connected to, examined and probed. In a later attempt, those that do not answer are
/// waited for.
struct Checking {
  Preflight preflight;
  int copies_before = 0;  ///< How many of this attempt's preflights have had to wait for files.
};

/// Hosts get what they lack of the graph, the model, the runtime and the workspace.
struct Copying {
  size_t pending = 0;
  /// Above 0 if preflight runs again, since it needs the files: the runtime to examine the GPUs,
  /// and the workspace for job.setup.
  int round = 0;
};

/// The processes have been started, and pass the gates.
struct Gathering {};

/// Processes whose NCCL probe failed are being ended, so that others can try other settings.
struct Regrouping {
  std::set<size_t> cleared_hosts;
};

/// A stall for which the hosts have been asked where their processes wait.
struct Inquiry {
  Stall stall;
  bool fatal = false;
  size_t awaited = 0;
  Instant deadline;
};

struct Running {
  std::optional<Inquiry> inquiry;
};

/// The job or the attempt is to end, and its healthy trainers write a last checkpoint.
struct Saving {};

/// The hosts have been told to end their processes.
struct TearingDown {
  JobState outcome = JobState::succeeded;
  Setback setback;
  size_t pending_copies = 0;
  bool collecting = false;
  std::optional<Trained> trained;
};

/// The outcome is known. The supervisors exit, and hosts whose supervisors were killed are tidied.
struct Closing {
  Ended ended;
  Instant deadline;
  std::set<size_t> tried;  ///< The hosts that a sweep has been sent to.
  size_t pending_sweeps = 0;
};

struct Closed {};

using Phase = std::variant<Checking, Copying, Gathering, Regrouping, Running, Saving, TearingDown,
                           Closing, Closed>;

}  // namespace drover::launcher
