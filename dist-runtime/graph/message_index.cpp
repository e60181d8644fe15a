#include "dist-runtime/graph/message_index.hpp"

#include <algorithm>

namespace drover::graph {

MessageIndex::MessageIndex(std::span<const Part> parts, std::optional<uint32_t> relation)
    : parts_(parts), relation_(relation), before_(parts.size()) {
  for (size_t at = 0; at < parts.size(); ++at) {
    const EdgeLists& edges = parts[at].messages();
    uint64_t found = relation ? 0 : edges.count();
    for (uint64_t edge = 0; relation && edge < edges.count(); ++edge) {
      if (edge % stretch == 0) before_[at].push_back(found);
      found += edges.relation(edge) == *relation ? 1 : 0;
    }
    ends_.push_back(count() + found);
  }
}

Triple MessageIndex::operator[](uint64_t position) const {
  const size_t at = std::ranges::upper_bound(ends_, position) - ends_.begin();
  position -= at == 0 ? 0 : ends_[at - 1];
  const EdgeLists& edges = parts_[at].messages();
  uint64_t edge = position;
  if (relation_) {
    const auto before = std::ranges::upper_bound(before_[at], position) - 1;
    edge = (before - before_[at].begin()) * stretch;
    for (uint64_t left = position - *before;; ++edge) {
      if (edges.relation(edge) == *relation_ && left-- == 0) break;
    }
  }
  const auto row = std::ranges::upper_bound(edges.offsets, edge) - edges.offsets.begin() - 1;
  return {.source = edges.sources[edge],
          .relation = edges.relation(edge),
          .target = NodeId{parts_[at].nodes().begin + static_cast<uint32_t>(row)}};
}

}  // namespace drover::graph
