#pragma once

#include "base/files.hpp"

namespace drover::supervisor {

/// The supervisor's first process. It creates the job's directory, starts the worker, and waits for
/// the worker to end; then it kills whatever is left. Returns the exit code.
int run_keeper(const fs::path& directory);

}  // namespace drover::supervisor
