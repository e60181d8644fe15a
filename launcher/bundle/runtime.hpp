#pragma once

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// The path of drover-graph. Throws if only the launcher is installed.
fs::path graph_program();

/// Finds the programs that the job runs. Throws if they are not there.
RuntimeBuild find_runtime(const Config& config);

/// Lists the job's programs and libraries, for hosts that may lack them. A copy is laid out as
///
///   runtimes/KEY/lib/drover/   the libraries: nearly all of the size. KEY is their hash
///   runtimes/KEY/bin-HASH/     the programs, and the Python package or what train.program needs
///
/// so that after a rebuild only the programs are sent again. The libraries' hashes are
/// cached in the file `memo`.
void pack_runtime(JobSpec& spec, const fs::path& memo);

/// This program, as a coordinator gets it. It is laid out as the runtime is.
struct LauncherBuild {
  protocol::Artifact artifact;
  std::string program_folder;  ///< Under the scratch directory.
};

LauncherBuild pack_launcher(const fs::path& memo);

}  // namespace drover::launcher
