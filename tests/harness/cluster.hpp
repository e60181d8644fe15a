#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tests/harness/graphs.hpp"
#include "tests/harness/slurm.hpp"

namespace drover::testing {

using Json = nlohmann::json;

struct ClusterOptions {
  int hosts = 2;
  std::string transport = "ssh";
  std::string sshd_settings;
};

/// Fake hosts named host1, host2 and so on, which share a home directory, and a launch machine with
/// its own state directory. Where namespaces are available the launcher is in one too.
class Cluster {
 public:
  explicit Cluster(const ClusterOptions& options = {});
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  const TemporaryDirectory& files() const { return files_; }
  /// From 1.
  FakeHost& host(int number) const { return *hosts_.at(number - 1); }
  const NetworkNamespace& hub() const;
  /// Under that transport, where the launcher starts inside an allocation of all hosts.
  const Slurm& slurm() const { return *slurm_; }
  /// Replaces the launcher's SSH configuration with these lines, followed by the usual ones.
  void configure_ssh(const std::string& first_lines) const;

  /// Writes a cluster file of `body` and a [cluster] section, which comes last.
  std::string job_file(const std::string& body, const std::string& more_cluster_keys = "") const;
  /// How `drover` is run on the launch machine.
  Spawn command(const Words& arguments) const;
  Program start(const Words& arguments) const { return Program(command(arguments)); }
  Outcome drover(const Words& arguments) const { return start(arguments).wait(); }

  /// `drover status JOB --json`; an empty object while there is no such job.
  Json status(const std::string& job = "last") const;
  /// Waits until the last job's status satisfies the condition, and returns it.
  Json await(std::string_view what, const std::function<bool(const Json&)>& condition) const;
  /// The pid here of the last job's process.
  pid_t pid_of(const std::string& process) const;
  /// Those of a host's keeper and worker.
  std::vector<pid_t> supervisor_pids(int number) const;
  /// Processes, shared memory, job directories and unfinished transfers on any host.
  Words leftovers() const;

  Environment environment;
  std::string directory;            ///< Where commands run; at first, that of files().
  Words launcher{built("drover")};  ///< What a command's arguments follow.

 private:
  pid_t outer_pid(const std::string& host_name, pid_t inner) const;

  ClusterOptions options_;
  TemporaryDirectory files_;
  std::string mark_;
  std::optional<NetworkNamespace> hub_;
  std::vector<std::unique_ptr<FakeHost>> hosts_;
  std::unique_ptr<Slurm> slurm_;
};

/// The entry of a status's "processes".
const Json& process_in(const Json& status, const std::string& name);

}  // namespace drover::testing
