#include "dist-runtime/data/rpc/partition_book.hpp"

#include "dist-runtime/graph/part.hpp"

namespace drover::data {

PartitionBook::PartitionBook(const graph::Manifest& manifest,
                             std::span<const protocol::HostLayout> hosts)
    : manifest_(&manifest), counts_(manifest.node_types.size()) {
  for (const protocol::HostLayout& host : hosts) {
    ends_.push_back(graph::node_range(manifest, host.parts).end);
    part_ends_.push_back(host.parts.end);
  }
  uint32_t end = 0;
  for (const graph::PartSpec& part : manifest.parts) {
    for (size_t type = 0; type < counts_.size(); ++type) {
      const auto count = static_cast<uint32_t>(part.nodes[type]);
      run_ends_.push_back(end += count);
      counts_[type].push_back(count + (counts_[type].empty() ? 0 : counts_[type].back()));
    }
  }
}

graph::NodeId PartitionBook::nth_of(size_t type, uint32_t number) const {
  const auto count = std::ranges::upper_bound(counts_[type], number);
  const auto part = static_cast<size_t>(count - counts_[type].begin());
  return graph::NodeId{run_ends_[part * counts_.size() + type] - (*count - number)};
}

}  // namespace drover::data
