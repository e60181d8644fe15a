#pragma once

#include "dist-runtime/prepare/partition/balance.hpp"

namespace drover::prepare {

/// Cuts a graph that is only streamed. Nodes gather into small clusters by label propagation, and
/// METIS cuts the graph of as many of the largest clusters, and as large a sample of the edges
/// between them, as `room` bytes allow. The other nodes are left with no part.
PartMap cut_by_clusters(const PartitionProblem& graph, uint64_t room);

}  // namespace drover::prepare
