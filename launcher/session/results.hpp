#pragma once

#include "launcher/job/events.hpp"
#include "launcher/record/status.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// Throws if results cannot be written to `output`, so that the job fails before it trains.
void prepare_output(const fs::path& output);

/// The temporary directory that a job's results are downloaded into.
fs::path download_dir_of(const fs::path& output, const std::string& job);

/// Downloads the trainers' files from the hosts, reconnecting if a connection breaks, and creates
/// the job's results directory with them and their description. If that fails, a model that is in
/// no checkpoint stays on the hosts, and the fault says where.
Task<Collected> collect_results(Loop& loop, std::vector<Remote*> hosts, Collect what,
                                const Plan& plan, const Status& status);

}  // namespace drover::launcher
