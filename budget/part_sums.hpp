#pragma once

#include <array>

#include "dist-runtime/graph/manifest.hpp"

namespace drover::budget {

/// Sums over a graph's parts, taken once, so that sizing every host takes linear time.
class PartSums {
 public:
  PartSums() = default;
  explicit PartSums(const graph::Manifest& graph);

  uint64_t nodes() const { return nodes_.back(); }
  uint64_t nodes(Range parts) const { return nodes_.at(parts.end) - nodes_.at(parts.begin); }
  uint64_t messages() const { return messages_.back(); }
  uint64_t messages(Range parts) const {
    return messages_.at(parts.end) - messages_.at(parts.begin);
  }
  /// The bytes of Manifest::message_arrays() outside the parts, each array padded to 8.
  uint64_t message_bytes_outside(Range parts, bool with_columns) const {
    return outside(message_bytes_.at(with_columns ? 1 : 0), parts);
  }
  /// The nodes outside the parts whose types have a Manifest::cached_column().
  uint64_t cacheable_outside(Range parts) const { return outside(cacheable_, parts); }
  uint64_t nodes_of(size_t node_type, Range parts) const {
    return by_type_.at(node_type).at(parts.end) - by_type_.at(node_type).at(parts.begin);
  }
  /// The edges that are examples in the split, or in none.
  uint64_t examples(size_t edge_type, std::optional<graph::Split> split) const {
    const auto found = examples_.find({edge_type, split});
    return found == examples_.end() ? 0 : found->second;
  }
  uint64_t training_nodes(size_t node_type) const { return training_nodes_.at(node_type); }
  uint64_t evaluated_nodes(size_t node_type) const { return evaluated_nodes_.at(node_type); }
  uint64_t held_out_edges() const { return held_out_edges_; }

 private:
  static uint64_t outside(const std::vector<uint64_t>& sums, Range parts) {
    return sums.back() - sums.at(parts.end) + sums.at(parts.begin);
  }

  // Prefix sums: the total before each part, and after the last.
  std::vector<uint64_t> nodes_{0};
  std::vector<uint64_t> messages_{0};
  std::vector<uint64_t> cacheable_{0};
  std::array<std::vector<uint64_t>, 2> message_bytes_{{{0}, {0}}};
  std::vector<std::vector<uint64_t>> by_type_;

  std::map<std::pair<size_t, std::optional<graph::Split>>, uint64_t> examples_;
  std::vector<uint64_t> training_nodes_;
  std::vector<uint64_t> evaluated_nodes_;
  uint64_t held_out_edges_ = 0;
};

}  // namespace drover::budget
