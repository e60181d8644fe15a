#pragma once

#include "launcher/coordinator/client.hpp"
#include "launcher/record/status.hpp"

namespace drover::launcher {

/// Runs the job on the coordinator, or with none here. `earlier` is the job to resume, if any.
/// Returns the exit code.
int launch(JobSpec spec, const std::shared_ptr<Coordinator>& coordinator, bool detach,
           const std::optional<Status>& earlier = {});

}  // namespace drover::launcher
