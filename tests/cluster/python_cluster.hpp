#pragma once

#include "tests/cluster/drill.hpp"

namespace drover::testing {

/// Fake hosts whose workspace has the scripts of tests/python and examples/python.
class PythonCluster : public Cluster {
 public:
  /// `environment` is as for python_of().
  explicit PythonCluster(int hosts = 2, const std::string& environment = "torch");

  /// Runs a script on the launch machine, with no job. Throws if it fails.
  void run_alone(const Words& arguments) const;
  /// A cluster file for the script. `more` are further lines of TOML, with dotted keys.
  std::string script_job(const std::string& graph, const std::string& script,
                         const std::string& more = "") const;
  /// The same for train.py, on a graph that gives three ranks five steps an epoch.
  std::string training_job(const std::string& more = "");
  /// The hash of one of the last job's results.
  std::string result_hash(const std::string& name) const;

  const std::string python;

 private:
  std::string graph_;
};

}  // namespace drover::testing
