#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "protocol/job_layout.hpp"

namespace drover::data {

/// Which host holds which nodes, and which type each has.
class PartitionBook {
 public:
  /// The manifest must outlive the book.
  PartitionBook(const graph::Manifest& manifest, std::span<const protocol::HostLayout> hosts);

  const graph::Manifest& manifest() const { return *manifest_; }

  size_t hosts() const { return ends_.size(); }
  uint32_t nodes() const { return ends_.back(); }
  size_t host_of(graph::NodeId node) const {
    return static_cast<size_t>(std::ranges::upper_bound(ends_, index(node)) - ends_.begin());
  }

  size_t host_of_part(int part) const {
    return static_cast<size_t>(std::ranges::upper_bound(part_ends_, part) - part_ends_.begin());
  }

  size_t node_types() const { return counts_.size(); }
  size_t type_of(graph::NodeId node) const {
    if (counts_.size() == 1) return 0;
    return static_cast<size_t>(std::ranges::upper_bound(run_ends_, index(node)) -
                               run_ends_.begin()) %
           counts_.size();
  }
  uint32_t nodes_of(size_t type) const { return counts_[type].back(); }
  /// The node at index `number` among the type's nodes, in order of id.
  graph::NodeId nth_of(size_t type, uint32_t number) const;

 private:
  const graph::Manifest* manifest_;
  std::vector<uint32_t> ends_;
  std::vector<int> part_ends_;
  std::vector<uint32_t> run_ends_;             ///< The end of each type's nodes in each part.
  std::vector<std::vector<uint32_t>> counts_;  ///< By type: the node count up to each part's end.
};

}  // namespace drover::data
