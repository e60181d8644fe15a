#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dist-runtime/graph/ids.hpp"

namespace drover {

struct Edge {
  InputId source;
  InputId target;
};

/// For each node, the sources of the edges that end in it, in ascending order.
struct Adjacency {
  std::vector<uint64_t> offsets;
  std::vector<InputId> sources;

  size_t nodes() const { return offsets.size() - 1; }
  std::span<const InputId> neighbours(size_t node) const {
    return std::span(sources).subspan(offsets[node], offsets[node + 1] - offsets[node]);
  }
};

/// The edges as they are given, repeats included.
Adjacency directed_adjacency(size_t nodes, std::span<const Edge> edges);
/// Both directions of each edge once each, and a self-loop once.
Adjacency undirected_adjacency(size_t nodes, std::span<const Edge> edges);

/// The share of edges whose reverse is there too, estimated from up to 10,000 nodes.
double reciprocity(const Adjacency& graph);

}  // namespace drover
