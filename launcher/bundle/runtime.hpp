#pragma once

#include "launcher/plan/plan.hpp"

namespace drover {

/// drover-graph. Throws if this is the launcher alone.
fs::path graph_program();

/// Finds the programs that the job runs. Throws if they are not there.
RuntimeBuild find_runtime(const Config& config);

/// Lists them, with their libraries, for the hosts that may lack them. A copy is
///
///   runtimes/KEY/lib/drover/   the libraries, which are nearly all of its size, and which KEY
///   names runtimes/KEY/bin-HASH/     the programs, and what only train.program needs
///
/// so that a program that has been built again is all that is sent again. The libraries' hashes are
/// remembered in the file `memo`.
void pack_runtime(JobSpec& spec, const fs::path& memo);

}  // namespace drover
