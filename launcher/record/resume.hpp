#pragma once

#include "launcher/plan/plan.hpp"
#include "launcher/record/status.hpp"

namespace drover {

/// The newest job with the specification's name and settings, unless that one succeeded.
std::optional<Status> find_unfinished(const JobSpec& spec);

/// Throws if the job still runs.
Status find_ended(const std::string& job);

/// Makes the job go on from an earlier job. One that `continues` takes over its checkpoints, and
/// any other leaves those as they are. Throws if the graph or the model has changed; returns what
/// else has.
std::vector<std::string> resume(JobSpec& spec, const Status& earlier, bool continues);

}  // namespace drover
