#pragma once

#include <span>

#include "base/buffer.hpp"
#include "base/random.hpp"
#include "dist-runtime/data/rpc/calls.hpp"
#include "dist-runtime/data/sampling/cache.hpp"
#include "dist-runtime/graph/shard.hpp"

namespace drover::data {

/// Picks `fanout` of each node's incoming edges, uniformly and without replacement; all of them if
/// it has no more, or if `fanout` is -1. `out` gets a count for each node, followed by that many
/// words of the detail that is asked for. A node's picks depend on the key and the node alone.
/// The nodes are the shard's, or any if there is a cache with the structure. Throws if `out` would
/// exceed `max_words`. The edges of `left_out`, which is ascending, are neither picked nor counted.
void sample_neighbours(const graph::Shard& shard, const Cache* cache,
                       std::span<const graph::NodeId> nodes, SampleOptions how, size_t max_words,
                       Buffer<uint32_t>& out, std::span<const ExcludedEdge> left_out = {});

}  // namespace drover::data
