#pragma once

#include "dist-runtime/prepare/partition/balance.hpp"

namespace drover::prepare {

/// A graph in memory, with each edge both ways and no loops.
struct MetisGraph {
  std::vector<int32_t> offsets{0};
  std::vector<int32_t> neighbours;
  std::vector<int32_t> edge_weights;  ///< Empty if all are 1.
  std::vector<Load> loads;
};

/// The most memory that METIS needs; none if the graph is too large for its 32-bit indices.
std::optional<uint64_t> metis_memory(uint64_t nodes, uint64_t edges);
PartMap run_metis(MetisGraph graph, int parts, int seed);

}  // namespace drover::prepare
