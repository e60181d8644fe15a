#pragma once

#include "catalog/train_spec.hpp"
#include "dist-runtime/data/rpc/graph_access.hpp"
#include "dist-runtime/graph/share.hpp"

namespace drover::data {

/// Which nodes a cache may take.
struct HotLimits {
  uint64_t capacity = 0;
  graph::NodeRange left_out;
  /// If above 0, a node is not taken just because there is room: its chance of being in a batch
  /// must be at least this.
  float least_chance = 0;
};

/// The nodes that a batch of these examples is likeliest to reach, in ascending order. Each node's
/// chance is carried from the examples through the fanouts, as in SALIENT++ (Kaler et al., 2023).
/// Nodes with no features are never chosen.
std::vector<graph::NodeId> choose_hot_nodes(GraphAccess graph, const graph::Manifest& manifest,
                                            const catalog::TrainSpec& train,
                                            std::span<const graph::NodeId> examples,
                                            HotLimits limits, protocol::Progress progress);

/// Cuts `nodes`, which ascend, into runs of at most `most`. They begin at the host's `own` nodes
/// and wrap around, so that the hosts do not all ask the same one first.
std::vector<graph::Share> runs_to_load(std::span<const graph::NodeId> nodes, uint64_t most,
                                       graph::NodeRange own);

/// Counts how often batches use each node's row.
class RowUses {
 public:
  explicit RowUses(uint32_t nodes) : counts_(nodes) {}

  void add(uint32_t node) { counts_[node] += counts_[node] < UINT8_MAX ? 1 : 0; }
  /// How many nodes are used at all.
  uint64_t used() const;
  /// At most `capacity` of those, in ascending order.
  std::vector<graph::NodeId> most_used(uint64_t capacity) const;

 private:
  std::vector<uint8_t> counts_;
};

}  // namespace drover::data
