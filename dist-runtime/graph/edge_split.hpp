#pragma once

// The edges that link prediction holds out. A drawn split goes by the seed and the original ids of
// an edge's ends, so all edges between two nodes go together. A loop is always for training.

#include <functional>

#include "dist-runtime/graph/shard.hpp"

namespace drover::graph {

/// Writes the part's edges of the train split into `memory`, which has split_edges_bytes().
void write_training_edges(const Part& part, const Manifest& graph, const EdgeSplit& split,
                          std::span<std::byte> memory, const std::function<void()>& beat);
/// A view of the edges that write_training_edges() has put in `memory`, or will in another process.
EdgeLists read_training_edges(const Part& part, const Manifest& graph, std::span<std::byte> memory);

/// The part's share of a split's edges, each in every direction in which it would carry messages.
std::vector<Triple> held_out_edges(const Part& part, const Manifest& graph, const EdgeSplit& split,
                                   Split which);
/// As held_out_edges(), for the edges that the graph withholds from training and validation.
std::vector<Triple> withheld_edges(const Part& part, const Manifest& graph);

}  // namespace drover::graph
