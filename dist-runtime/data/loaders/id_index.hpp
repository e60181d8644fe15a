#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dist-runtime/data/rpc/graph_access.hpp"
#include "protocol/progress.hpp"

namespace drover::data {

/// Translates between nodes and the numbers that users know them by: their original ids, or where
/// those are text, their places among their type's nodes. A host's processes share one copy.
class IdIndex {
 public:
  /// `memory` has budget::id_index_bytes for each node of the graph.
  IdIndex(std::span<std::byte> memory, const graph::Manifest& manifest);

  /// Reads every part's ids.
  void fill(GraphAccess graph, protocol::Progress progress);

  int64_t number_of(graph::NodeId node) const { return numbers_[index(node)]; }
  /// A type's nodes, in order of their numbers.
  std::span<const graph::NodeId> ordered(size_t node_type) const { return ordered_.at(node_type); }
  /// Throws if the type has no node of one of the numbers.
  void find(size_t node_type, std::span<const int64_t> numbers, graph::NodeId* out) const;

 private:
  const graph::Manifest& manifest_;
  std::span<int64_t> numbers_;
  std::vector<std::span<graph::NodeId>> ordered_;
};

}  // namespace drover::data
