#pragma once

#include "launcher/plan/plan.hpp"
#include "launcher/record/facts.hpp"

namespace drover {

/// Runs the job, and returns the exit code. A resumed one takes over the `history` of its epochs.
int launch(Plan plan, bool detach, const std::vector<EpochDone>& history = {});

}  // namespace drover
