#pragma once

// What goes into the job's state machine, and what comes out.

#include "launcher/diagnosis/incident.hpp"
#include "launcher/record/facts.hpp"

namespace drover::launcher {

/// Time has passed.
struct Tick {};

struct Reported {
  size_t host = 0;
  int attempt = 1;
  protocol::Report report;
};

struct Swept {
  size_t host = 0;
  bool clean = false;
};

/// Ctrl-C or `drover kill`. A second interrupt kills at once, as `now` does.
struct Interrupted {
  bool now = false;
};

/// SIGTERM or SIGHUP, which stop the job in order however often they come: a scheduler signals
/// everything at once, and a terminal that is closed signals twice.
struct Terminated {
  int signal = 0;
};

/// SIGUSR1 or SIGUSR2, with which schedulers ask for a checkpoint.
struct CheckpointWanted {
  int signal = 0;
};

/// Answers Collect.
struct Collected {
  std::variant<Trained, LocalFault> outcome;
};

/// Answers Copy.
struct Copied {
  std::optional<Obstacle> obstacle;
};

/// An Obstacle says that a supervisor could not be started, and a Hangup that its stream has ended.
using Event = std::variant<Tick, Reported, Obstacle, Hangup, Swept, Interrupted, Terminated,
                           CheckpointWanted, Copied, Collected, LocalFault>;

struct Send {
  std::optional<size_t> host;  ///< None: to every host that is connected.
  protocol::Order order;
};

/// Give up the connection, or the attempt to make it. No more events may come from that host.
struct Drop {
  size_t host = 0;
};

/// Close every connection's input, so that the supervisors exit. Each answers with a Hangup.
struct Disconnect {};

/// Start a supervisor, over a new connection, on the host that the plan now has at this index.
struct Connect {
  size_t host = 0;
  bool sweep = false;    ///< The job has had a supervisor there before.
  bool patient = false;  ///< As for Sweep.
};

/// Clear the host over a new connection, and answer with Swept.
struct Sweep {
  size_t host = 0;
  bool patient = false;  ///< Its trainers may be writing a last checkpoint, and get to finish.
};

/// The job goes on without this host, and the later ones move down by one.
struct Retire {
  size_t host = 0;
};

/// Send a host the files that it lacks.
struct Copy {
  size_t host = 0;
  std::vector<protocol::Staging> stagings;
  std::string snapshot;  ///< Where a snapshot of the workspace is to go, under the scratch.
  bool dry_run = false;  ///< Only check that the source files exist.
};

/// End the uploads early. Each Copy is still answered.
struct CancelUploads {};

/// Download the results.
struct Collect {
  catalog::Score best;
  protocol::Logged logged;
  std::string weights_digest;
  bool checkpointed = false;  ///< The results can be remade from the last checkpoint.
  std::vector<std::pair<size_t, protocol::ResultFile>> files;  ///< Each with its host.
};

struct Notice {
  std::string text;
};

/// A Fact goes into the record, and Ended is the last action of all.
using Action = std::variant<Send, Drop, Disconnect, Connect, Sweep, Retire, Copy, CancelUploads,
                            Collect, Notice, protocol::StepReport, Fact>;

}  // namespace drover::launcher
