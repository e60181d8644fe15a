#pragma once

#include "launcher/plan/plan.hpp"
#include "launcher/record/status.hpp"

namespace drover {

/// The newest job with the plan's name and settings, unless that one succeeded.
std::optional<Status> find_unfinished(const Plan& plan);

/// Throws if the job still runs.
Status find_ended(const std::string& job);

/// Makes the plan go on from an earlier job. One that `continues` takes over its store, and any
/// other leaves that as it is. Throws if the graph or the model has changed; returns what else has.
std::vector<std::string> resume(Plan& plan, const Status& earlier, bool continues);

}  // namespace drover
