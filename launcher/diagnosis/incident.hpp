#pragma once

// What can go wrong, as the launcher sees it. An incident is an observation, not yet a cause.

#include <variant>

#include "launcher/plan/addresses.hpp"

namespace drover::launcher {

/// A runtime process said why it gives up.
struct ReportedFailure {
  size_t process = 0;
  protocol::Failure failure;
};

/// A sampler of DGL's was terminated, and not by a trainer that was about to exit.
struct Termination {
  protocol::Exited end;
};

/// A process got a signal, and hangs in the handler that should have ended it.
struct HungHandler {
  size_t process = 0;
  int signal = 0;
  Duration length{};
};

/// A process stayed stopped.
struct Pause {
  protocol::ProcessSnapshot snapshot;
  Duration length{};
};

/// No process made progress.
struct Stall {
  std::vector<protocol::ProcessWait> waits;          ///< Of a user's command.
  std::vector<protocol::ProcessSnapshot> snapshots;  ///< Of the processes that still run.
  Duration length{};
  std::optional<Duration>
      longest_gap;  ///< Between earlier signs of progress, if the limit was learned.
};

/// A user's command waits for something that will never happen.
struct Hang {
  /// Every process waits for another.
  struct Deadlock {};
  struct PeerGone {
    size_t waiter = 0;
    size_t peer = 0;
  };
  std::variant<Deadlock, PeerGone, protocol::DeadLink> kind;
  std::vector<protocol::ProcessWait> waits;
  Duration length{};
  std::vector<protocol::ProcessSnapshot> snapshots;
  std::string suspicion;  ///< What the launcher has seen that may explain it.
};

/// An uncaught exception ended a Python program, whose exit handlers wait for the other processes.
struct Uncaught {
  protocol::ProcessWait wait;
};

/// Some processes did not reach a start-up gate in time.
struct Absence {
  protocol::Gate gate = protocol::Gate::started;
  std::vector<size_t> missing;
  std::vector<protocol::ProcessSnapshot> snapshots;
  Duration length{};
};

/// NCCL's probe hung or failed, and was tried again with other settings.
struct NcclFailure {
  // These three are of the first time.
  std::vector<size_t> processes;
  std::string error;  ///< Empty for a hang.
  Duration hung_for{};
  size_t rung = 0;     ///< The last one of nccl_ladder() that was tried.
  bool cured = false;  ///< Whether that rung worked.
};

/// A host went silent without having acknowledged an order to stop.
struct Silence {
  size_t host = 0;
  Duration length{};
};

/// A supervisor's stream ended early.
struct Hangup {
  size_t host = 0;
  std::optional<ExitStatus> status;  ///< The keeper's; none if the connection itself broke.
  std::string errors;
};

/// A supervisor began to end its tree by itself.
struct SupervisorExit {
  size_t host = 0;
  protocol::Stopping why;
};

/// A host cannot take part.
struct Obstacle {
  size_t host = 0;
  protocol::Cause cause = protocol::Cause::preflight;  ///< Or `unreachable`, or `network`.
  protocol::Problem problem;
  bool transient = false;    ///< Another try may work, as after a broken connection.
  bool unconfirmed = false;  ///< The connection broke after a command had been sent.
};

/// Something failed on the launch machine, or while the results were being downloaded.
struct LocalFault {
  protocol::Cause cause = protocol::Cause::disk_full;
  protocol::Problem problem;
  std::optional<size_t> host;  ///< The host whose results did not arrive.
  bool transient = false;      ///< A retry would get the results with no training lost.
};

using Incident = std::variant<protocol::Exited, protocol::ChildLost, ReportedFailure, Termination,
                              HungHandler, Pause, Stall, Hang, Uncaught, Absence, NcclFailure,
                              Silence, Hangup, SupervisorExit, Obstacle, BrokenPath, LocalFault>;

/// All the evidence for a diagnosis.
struct Case {
  const Plan& plan;
  std::span<const Site> sites;
  std::span<const Incident> incidents;
  std::span<const protocol::Stranger> strangers;

  template <class Kind>
  std::vector<Kind> all() const {
    std::vector<Kind> found;
    for (const Incident& incident : incidents) {
      if (const auto* held = std::get_if<Kind>(&incident)) found.push_back(*held);
    }
    return found;
  }

  /// "gpu2 (10.1.0.2)".
  std::string host_with_address(size_t host) const;
};

}  // namespace drover::launcher
