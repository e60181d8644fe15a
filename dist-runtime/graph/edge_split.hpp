#pragma once

// The edges that link prediction holds out.

#include <functional>

#include "dist-runtime/graph/shard.hpp"
#include "protocol/task.hpp"

namespace drover {

/// That of all the edges between two nodes, either way. A loop is always for training.
Split split_of(const EdgeSplit& split, NodeId one, NodeId other);

/// Writes the part's edges of the train split into `memory`, which has split_edges_bytes().
void write_training_edges(const Part& part, const EdgeSplit& split, std::span<std::byte> memory,
                          const std::function<void()>& beat);
/// What is written there, or will be by another process.
EdgeLists read_training_edges(const Part& part, std::span<std::byte> memory);

/// The part's share of a split's edges, each in every direction in which it would carry messages.
std::vector<Triple> held_out_edges(const Part& part, const Manifest& graph, const EdgeSplit& split,
                                   Split which);

}  // namespace drover
