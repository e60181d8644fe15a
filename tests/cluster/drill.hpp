#pragma once

// What the tests on fake hosts share.

#include <nlohmann/json.hpp>

#include "tests/harness/checks.hpp"
#include "tests/harness/cluster.hpp"

namespace drover::testing {

void need_namespaces();
void need_transport(const std::string& transport);
/// Makes the calling test run once for each transport, or only for $DROVER_TRANSPORT.
ClusterOptions every_transport();

/// A [command] section. The shell command can use $MISBEHAVE; see faults/misbehave.cpp.
std::string shell_job(const std::string& command);
/// One in which rank 1 executes `misbehave` with these deeds, and the others hang.
std::string rank_one_does(const std::string& deeds);
/// [graph] and [train] for a small graph, trained until something ends it.
std::string endless_training(const Cluster& cluster, int parts = 2);
/// A graph on which a few epochs learn much, and [graph] and [train] for them.
std::string small_graph(const Cluster& cluster, int parts);
std::string short_training(const std::string& graph);
/// The arguments of a launch, with --set before each of the settings.
Words launch_with(const std::string& file, const Words& settings);
/// Checks that the launch succeeds, and returns its result.
Json train(const Cluster& cluster, const std::string& file, const Words& settings = {});
/// Installs this build among the cluster's files, and launches with that from now on. Returns the
/// prefix.
std::string use_installation(Cluster& cluster);
/// Copies the programs, with another in drover-trainer's place. Returns the copy of `drover`.
std::string with_trainer(const Cluster& cluster, const std::string& trainer);
/// Makes a directory empty on each of the first `hosts`.
void hide(const Cluster& cluster, const std::string& directory, int hosts = 2);

/// An [env] section that gives a runtime process a fault of faults/preload.cpp.
std::string preloaded(const std::string& process, const std::string& fault);

void await_running(const Cluster& cluster);
/// Until trainers have taken some steps.
void await_training(const Cluster& cluster);
void await_output(Program& launch, const std::string& text);
/// Signals the main thread of the job's process.
void send_signal(const Cluster& cluster, const std::string& process, int signal);

struct Expected {
  std::string cause;
  std::optional<std::string> process;
  std::optional<std::string> host;
  int exit_code = 1;
};

/// Checks the exit code, the recorded verdict, and that it is the last thing on the screen.
/// Returns that verdict as it was shown.
std::string check_verdict(const Cluster& cluster, const Outcome& outcome, const Expected& expected);
/// The same, and that nothing is left on any host by the time that the launcher has exited.
std::string check_failure(const Cluster& cluster, const Outcome& outcome, const Expected& expected);
void check_success(const Cluster& cluster, const Outcome& outcome);
void check_nothing_left(const Cluster& cluster);
void await_nothing_left(const Cluster& cluster);

}  // namespace drover::testing
