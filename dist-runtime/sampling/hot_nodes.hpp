#pragma once

#include <functional>

#include "dist-runtime/store/graph_access.hpp"

namespace drover {

/// The at most `capacity` nodes that a rank is likeliest to sample, in ascending order. First come
/// those that trial batches of its `examples` reach, then its own host's by degree, then the rest.
std::vector<NodeId> choose_hot_nodes(GraphAccess graph, const TrainSpec& train,
                                     std::span<const NodeId> examples, uint64_t capacity,
                                     Progress progress);

/// Fetches the nodes' features, and hands them over a few megabytes at a time, in order.
void fetch_features(GraphAccess graph, std::span<const NodeId> nodes, bool normalize,
                    const std::function<void(std::span<float>)>& take);

}  // namespace drover
