#pragma once

#include <span>

#include "dist-runtime/ingest/input_graph.hpp"
#include "protocol/manifest.hpp"

namespace drover {

/// Writes a partitioned graph into an empty directory. Nodes are numbered part by part, and keep
/// their order within each.
Manifest write_graph(const fs::path& directory, const InputGraph& input, const Adjacency& edges,
                     bool undirected, std::span<const int32_t> part_of, int parts);

}  // namespace drover
