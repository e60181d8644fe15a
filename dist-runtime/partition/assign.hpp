#pragma once

#include <span>
#include <vector>

#include "dist-runtime/ingest/adjacency.hpp"

namespace drover {

/// Gives each node a part, with METIS: few edges are cut, and the parts have about equal numbers of
/// nodes, of stored edges and of training nodes. `symmetric` has the edges of `stored` both ways.
std::vector<int32_t> assign_parts(const Adjacency& symmetric, const Adjacency& stored,
                                  std::span<const InputId> training, int parts, int seed);

}  // namespace drover
