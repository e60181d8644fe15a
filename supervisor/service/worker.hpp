#pragma once

#include "base/fd.hpp"
#include "base/files.hpp"
#include "supervisor/process/ledger.hpp"

namespace drover::supervisor {

/// The supervisor's second process, which does the work: it follows the launcher's orders on stdin,
/// reports on stdout, and ends the tree when told to, or when the launcher or the keeper goes away.
/// It writes a byte to `keeper` with each heartbeat. Returns its exit code.
int run_worker(const fs::path& directory, Ledger ledger, Fd keeper);

}  // namespace drover::supervisor
