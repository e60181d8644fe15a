// The splits that `partition` makes itself.
#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

// `shares` are for train, valid and test.

/// Splits the labelled nodes and edges at random, by their ids alone. If nothing has a label, it
/// splits all nodes, and the timed edges.
void draw_splits(InputGraph& graph, std::span<const double> shares, int seed, uint64_t room,
                 const Workspace& workspace);

/// Splits the labelled nodes and edges at two moments, so that equal times stay together. If
/// nothing has a label, it splits the timed edges, or without those the timed nodes. With
/// `per_source`, each source's edges are split apart, and equal times go by the input's order.
void split_by_time(InputGraph& graph, std::span<const double> shares, bool per_source,
                   uint64_t room, Workspace& workspace);

/// Takes the examples without labels out of their splits, and gives the graph its timeline. Returns
/// the time just after the last training node or edge, if any has a time.
std::optional<graph::Time> settle_splits(InputGraph& graph, Workspace& workspace);

}  // namespace drover::prepare
