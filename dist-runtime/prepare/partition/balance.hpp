#pragma once

#include <array>

#include "dist-runtime/prepare/partition/adjacency.hpp"

namespace drover::prepare {

/// Each node's part.
using PartMap = std::vector<uint16_t>;
inline constexpr uint16_t no_part = UINT16_MAX;

/// What is shared out evenly: nodes, stored edges and training nodes.
struct Load {
  static constexpr size_t kinds = 3;
  std::array<uint64_t, kinds> amounts{};

  Load& operator+=(const Load& more) {
    for (size_t kind = 0; kind < kinds; ++kind) amounts[kind] += more.amounts[kind];
    return *this;
  }
  Load& operator-=(const Load& less) {
    for (size_t kind = 0; kind < kinds; ++kind) amounts[kind] -= less.amounts[kind];
    return *this;
  }
};

/// A graph to cut.
struct PartitionProblem {
  const Adjacency& symmetric;  ///< Every edge both ways, once each.
  const Adjacency& stored;
  /// Marks the training nodes. Empty if they are too few to spread evenly, when trying would only
  /// spoil the cut.
  std::vector<bool> training;
  int parts = 1;
  int seed = 0;
  const Workspace& workspace;

  size_t nodes() const { return symmetric.nodes(); }
  Load load(size_t node) const {
    return {{1, stored.degree(node), !training.empty() && training[node] ? 1U : 0U}};
  }
};

}  // namespace drover::prepare
