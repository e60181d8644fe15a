#pragma once

#include "launcher/plan/plan.hpp"
#include "launcher/record/status.hpp"

namespace drover::launcher {

/// `earlier` is the job to resume, if any. Returns the exit code.
int launch(JobSpec spec, bool detach, const std::optional<Status>& earlier = {});

}  // namespace drover::launcher
