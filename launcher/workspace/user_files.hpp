#pragma once

#include "launcher/plan/job_spec.hpp"

namespace drover::launcher {

/// Looks at the files of the user's that hosts may lack: the workspace, the command's scripts and
/// DGL's partition. `state` is this machine's state directory, which no snapshot holds.
void find_user_files(JobSpec& spec, const fs::path& state);

}  // namespace drover::launcher
