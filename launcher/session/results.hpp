#pragma once

#include "launcher/job/events.hpp"
#include "launcher/record/status.hpp"
#include "launcher/session/remote.hpp"

namespace drover {

/// Throws unless results can be put there. Better now than after the training.
void prepare_output(const fs::path& output);

/// Where a job's results lie while they are being fetched.
fs::path draft_of(const fs::path& output, const std::string& job);

/// Fetches the trainers' files from the hosts, over new connections if one breaks, and makes the
/// job's directory of results appear with them and their description. If that fails, a model that
/// no checkpoint has stays on the hosts, and the fault says where.
Task<Collected> collect_results(Loop& loop, std::vector<Remote*> hosts, Collect what,
                                const Plan& plan, const Status& status);

}  // namespace drover
