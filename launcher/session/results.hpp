#pragma once

#include "launcher/job/events.hpp"
#include "launcher/record/status.hpp"
#include "launcher/session/remote.hpp"

namespace drover {

/// Throws unless results can be put there. Better now than after the training.
void prepare_output(const fs::path& output);

/// Removes the results that a launcher was fetching when it was killed.
void remove_draft(const Created& job);

/// Fetches the trainers' files from the hosts, and makes the job's directory of results appear with
/// them and their description. If that fails they are kept on the hosts, and the fault says where.
Task<Collected> collect_results(Loop& loop, std::vector<Remote*> hosts, Collect what,
                                const Plan& plan, const Status& status);

}  // namespace drover
