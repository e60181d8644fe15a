#pragma once

#include <functional>

#include "catalog/train_spec.hpp"
#include "dist-runtime/data/rpc/graph_access.hpp"

namespace drover::data {

/// The at most `capacity` nodes outside `left_out` that a batch of these examples is likeliest to
/// reach, in ascending order. Each node's chance is carried from the examples through the fanouts,
/// as in SALIENT++ (Kaler et al., 2023). Nodes with no features are never chosen.
std::vector<graph::NodeId> choose_hot_nodes(GraphAccess graph, const graph::Manifest& manifest,
                                            const catalog::TrainSpec& train,
                                            std::span<const graph::NodeId> examples,
                                            uint64_t capacity, protocol::Progress progress,
                                            graph::NodeRange left_out = {});

/// Fetches the nodes' features, and hands them over a few megabytes at a time, in order.
void fetch_features(GraphAccess graph, std::span<const graph::NodeId> nodes,
                    const catalog::TrainSpec& train,
                    const std::function<void(std::span<float>)>& take);

}  // namespace drover::data
