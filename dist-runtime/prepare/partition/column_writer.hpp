#pragma once

#include <span>

#include "dist-runtime/prepare/partition/graph_writer.hpp"

namespace drover::prepare {

/// Writes the columns and the edges' ids of a graph that was made from tensors, and enters them in
/// the manifest. `new_id` is by InputId. With times, the edges' arrays are write_messages()'s.
void write_columns(const fs::path& directory, const CutGraph& graph,
                   std::span<const graph::NodeId> new_id, graph::Manifest& manifest);

}  // namespace drover::prepare
