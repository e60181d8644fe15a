#pragma once

#include "dist-runtime/partition/balance.hpp"

namespace drover {

struct CutGraph {
  const InputGraph& input;
  const Adjacency& edges;
  bool undirected = false;
  const PartMap& part_of;
  int parts = 1;
};

/// Writes a partitioned graph into an empty directory. Nodes are numbered part by part, and keep
/// their order within each.
Manifest write_graph(const fs::path& directory, const CutGraph& graph, const Workspace& workspace);

}  // namespace drover
