#pragma once

#include "base/procfs.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {

/// What stands in the way of a program that takes fixed ports, and fixed names in /dev/shm.
std::vector<protocol::Problem> check_dgl_resources(const protocol::DglResources& needs,
                                                   const ProcFs& proc);
/// The files in /dev/shm that look like an earlier job's.
std::vector<std::string> stale_segments(const protocol::DglResources& needs);

}  // namespace drover::supervisor
