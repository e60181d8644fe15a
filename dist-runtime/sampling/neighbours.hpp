#pragma once

#include <span>

#include "dist-runtime/graph/shard.hpp"
#include "dist-runtime/kernels/random.hpp"
#include "dist-runtime/sampling/cache.hpp"
#include "dist-runtime/store/buffer.hpp"
#include "dist-runtime/store/wire.hpp"

namespace drover {

/// The edges from a source to the node at a place in a list.
struct LeftOut {
  LocalId place;
  NodeId source;

  auto operator<=>(const LeftOut&) const = default;
};

/// Picks `fanout` of each node's incoming edges, uniformly and without replacement; all of them if
/// it has no more, or if `fanout` is -1. `out` gets a count for each node, followed by that many
/// words of the detail that is asked for. A node's picks depend on the key and the node alone.
/// The nodes are the shard's, or any if there is a cache with the structure. Throws if `out` would
/// exceed `max_words`. The edges of `left_out`, which is ascending, are neither picked nor counted.
void sample_neighbours(const Shard& shard, const Cache* cache, std::span<const NodeId> nodes,
                       wire::Sample how, size_t max_words, Words& out,
                       std::span<const LeftOut> left_out = {});

}  // namespace drover
