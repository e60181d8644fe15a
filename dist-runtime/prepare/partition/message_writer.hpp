#pragma once

#include "dist-runtime/prepare/partition/graph_writer.hpp"

namespace drover::prepare {

/// For a graph that keeps its edges' rows: sorts the messages together with their columns, and
/// writes their lists and every array that goes with those. `new_id` is by InputId. This uses up
/// the edges' features.
void write_messages(const fs::path& directory, const CutGraph& graph,
                    std::span<const graph::NodeId> new_id, graph::Manifest& manifest,
                    const Workspace& workspace);

}  // namespace drover::prepare
