#pragma once

#include "dist-runtime/prepare/partition/balance.hpp"

namespace drover::prepare {

/// Streams over the edges a few times, and moves each node to the part that has most of its
/// neighbours and room for it. Nodes with no part get one, and parts that are too full shed the
/// nodes that cost least to move.
void refine(const PartitionProblem& graph, PartMap& part_of);

}  // namespace drover::prepare
