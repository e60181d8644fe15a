#pragma once

#include <string>
#include <vector>

namespace drover::launcher {

/// Executes drover-graph with this command line. It knows nothing of jobs, so the job after
/// `--like` is first replaced by the directory of its results.
[[noreturn]] void run_graph_command(std::vector<std::string> arguments);

}  // namespace drover::launcher
