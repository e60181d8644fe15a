#pragma once

#include "launcher/job/events.hpp"
#include "launcher/record/status.hpp"
#include "launcher/session/remote.hpp"

namespace drover {

/// Throws unless results can be put there. Better now than after the training.
void prepare_output(const fs::path& output);

/// Fetches the model, and makes OUTPUT/JOB appear with it and the metrics. If that fails, the model
/// is kept on its host, and the fault says where.
Task<Collected> collect_results(Remote& remote, Collect what, const Status& status,
                                fs::path output);

}  // namespace drover
