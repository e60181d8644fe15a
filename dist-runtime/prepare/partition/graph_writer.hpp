#pragma once

#include "dist-runtime/prepare/partition/balance.hpp"

namespace drover::prepare {

struct CutGraph {
  const InputGraph& input;
  const Adjacency& edges;
  const Adjacency* two_way = nullptr;  ///< `edges` plus their inverses, if those are stored.
  bool undirected = false;
  const PartMap& part_of;
  int parts = 1;
  uint64_t room = 0;                            ///< The bytes that sorting may use.
  ElementType feature_type = ElementType::f32;  ///< For the nodes' features.
};

/// Writes a partitioned graph into an empty directory. Nodes are numbered part by part, and keep
/// their order within each.
graph::Manifest write_graph(const fs::path& directory, const CutGraph& graph, Workspace& workspace);

}  // namespace drover::prepare
