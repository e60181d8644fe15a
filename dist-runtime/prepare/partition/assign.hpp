#pragma once

#include "dist-runtime/prepare/partition/balance.hpp"

namespace drover::prepare {

enum class Method { automatic, metis, stream };

/// Gives each node a part, so that few edges are cut and the parts' loads are about equal, within
/// `room` bytes. Notes which method it used, and why.
PartMap assign_parts(const PartitionProblem& graph, Method method, uint64_t room,
                     Workspace& workspace);

}  // namespace drover::prepare
