#pragma once

// Handing a job to the coordinator that is to run it.

#include "launcher/coordinator/client.hpp"
#include "launcher/record/reader.hpp"
#include "launcher/session/check_run.hpp"

namespace drover::launcher {

/// Sends the coordinator all that the job needs, and starts it there. Returns the mirror of its
/// record, which has the verdict if that has failed.
RecordPaths hand_over(Coordinator& coordinator, const JobSpec& spec, const std::string& job,
                      const std::vector<EpochDone>& history);

CheckReport check_on(Coordinator& coordinator, const JobSpec& spec, bool json);

}  // namespace drover::launcher
