#pragma once

#include "launcher/cli/commands.hpp"
#include "launcher/plan/plan.hpp"
#include "launcher/record/facts.hpp"

namespace drover {

/// Reads all that a plan is made from: the cluster file, the graph's manifest and the runtime's
/// programs. Prints the file's notices.
Plan load_plan(const ClusterFile& file);

/// Runs the job, and returns the exit code. A resumed one takes over the `history` of its epochs.
int launch(Plan plan, bool detach, const std::vector<EpochDone>& history = {});

}  // namespace drover
