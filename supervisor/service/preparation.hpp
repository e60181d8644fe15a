#pragma once

#include "base/files.hpp"
#include "supervisor/service/errands.hpp"

namespace drover {

struct Preparation {
  /// The environment and the directory that every process of the job starts from.
  Spawn base;
  std::vector<Problem> problems;
  std::vector<std::string> stale_segments;
  GraphStock graph;
  int gpus = 0;
  std::optional<ErrandResult> gpu_survey;
};

/// Runs the user's set-up, and finds what keeps the job's processes from starting on this host.
Task<Preparation> prepare_host(Errands& errands, Prepare order, fs::path job_directory,
                               std::string tag);

}  // namespace drover
