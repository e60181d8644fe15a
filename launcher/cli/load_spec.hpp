#pragma once

#include "launcher/cli/commands.hpp"
#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// Reads all that a plan is made from: the cluster file, the graph's manifest and the runtime's
/// programs. Prints the file's notices.
JobSpec load_spec(const ClusterFile& file);
void show_notices(const Config& config);

}  // namespace drover::launcher
