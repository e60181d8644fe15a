#pragma once

// One function for each of `drover`'s commands. Each returns the exit code, and throws what refuses
// the command before it has done anything.

#include <optional>
#include <string>
#include <vector>

namespace drover {

struct ClusterFile {
  std::string path;
  std::vector<std::string> overrides;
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
  std::string format = "csv";
  std::string only;  ///< Empty, "predictions" or "embeddings".
  std::string out;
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

/// `job` is the one to resume, "auto", or empty.
int launch_command(const ClusterFile& file, bool detach, const std::string& job);
int predict_command(const ClusterFile& file, const PredictRequest& request);
int clean_command(const CleanRequest& request);
int dgl_command(const std::vector<std::string>& arguments);
int plan_command(const ClusterFile& file, bool json);
int check_command(const ClusterFile& file, bool json);
/// With no job, all of them.
int status_command(const std::string& job, bool json, bool watch);
int logs_command(const LogsRequest& request);
int wait_command(const std::string& job);
int kill_command(const std::string& job, bool now);

}  // namespace drover
