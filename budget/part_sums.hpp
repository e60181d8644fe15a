#pragma once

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
  uint64_t training_nodes(size_t node_type) const { return training_nodes_.at(node_type); }
  uint64_t evaluated_nodes(size_t node_type) const { return evaluated_nodes_.at(node_type); }
  uint64_t held_out_edges() const { return held_out_edges_; }

 private:
  // Prefix sums: the total before each part, and after the last.
  std::vector<uint64_t> nodes_{0};
  std::vector<uint64_t> messages_{0};
  std::vector<uint64_t> training_nodes_;
  std::vector<uint64_t> evaluated_nodes_;
  uint64_t held_out_edges_ = 0;
};

}  // namespace drover::budget
