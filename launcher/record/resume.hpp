#pragma once

#include "launcher/plan/plan.hpp"
#include "launcher/record/status.hpp"

namespace drover::launcher {

/// The newest job with the specification's name and settings, unless that job succeeded.
std::optional<Status> find_unfinished(const JobSpec& spec);

/// Throws if the job still runs.
Status find_ended(const std::string& job);

/// Makes the job resume `earlier`. With `continues` it takes over the earlier job's checkpoints;
/// otherwise it leaves them as they are. Throws if the graph or the model has changed, and returns
/// the other changes.
std::vector<std::string> resume(JobSpec& spec, const Status& earlier, bool continues);

}  // namespace drover::launcher
