#pragma once

// One function for each of `drover`'s commands. Each returns the exit code, and throws if the
// command is refused before it has done anything.

#include <optional>
#include <string>
#include <vector>

namespace drover::launcher {

struct ClusterFile {
  std::string path;
  std::vector<std::string> overrides;
  std::optional<std::string> on;  ///< As cluster.coordinator.
};

struct LogsRequest {
  std::string job;
  std::vector<std::string> processes;
  bool follow = false;
  std::optional<size_t> last;
};

struct PredictRequest {
  std::string model;  ///< A job, or the directory of its results.
  std::string split = "all";
  std::string ids;
  std::string pairs;
  int top = 0;
  std::string format = "csv";
  std::string only;  ///< Empty, "predictions" or "embeddings".
  std::string out;
  bool raw_text = false;
  bool on_hosts = false;
  bool detach = false;
};

struct CleanRequest {
  std::vector<std::string> jobs;
  std::string older_than;
  bool yes = false;
  bool dry_run = false;
  bool force = false;
};

struct InitRequest {
  std::string file = "job.toml";
  std::string hosts;
  std::string graph;
  std::string command;  ///< In place of the built-in trainer.
  bool force = false;
};

int init_command(InitRequest request);
int demo_command(const std::string& directory);
/// `job` is the one to resume, "auto", or empty.
int launch_command(const ClusterFile& file, bool detach, const std::string& job);
int predict_command(const ClusterFile& file, const PredictRequest& request);
int clean_command(const CleanRequest& request);
int dgl_command(const std::vector<std::string>& arguments);
int plan_command(const ClusterFile& file, bool json);
int check_command(const ClusterFile& file, bool json);
/// With an empty `job`, lists the jobs.
int status_command(const std::string& job, bool json, bool watch, bool all);
int logs_command(const LogsRequest& request);
/// `out` is a file, "-" for stdout, or empty for JOB.html or comparison.html.
int report_command(const std::vector<std::string>& jobs, const std::string& out);
int compare_command(const std::vector<std::string>& jobs, bool json);
int attach_command(const std::string& job);
int wait_command(const std::string& name);
int fetch_command(const std::string& name);
int kill_command(const std::string& name, bool now);

}  // namespace drover::launcher
