#pragma once

#include <string>

#include "base/files.hpp"

namespace drover::launcher {

/// The directory of a training job's results. `model` is the job's id, `last`, or that directory.
/// `last` prefers the jobs whose cluster files are in `folder`. `output` is where to look for the
/// results of a job whose record is gone.
fs::path find_model(const std::string& model, const fs::path& folder, const fs::path& output);
/// As find_model(), but `last` passes over the jobs that have no model, such as one being resumed.
fs::path find_finished_model(const std::string& model, const fs::path& folder,
                             const fs::path& output);

}  // namespace drover::launcher
