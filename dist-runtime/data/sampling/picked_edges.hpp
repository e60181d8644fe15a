#pragma once

// The reply to SampleEdges.

#include <span>
#include <vector>

#include "dist-runtime/data/rpc/calls.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover::data {

constexpr size_t words_for(size_t bytes) {
  return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

/// A view of the edges that were picked for some nodes. It is these arrays, each padded to 8 bytes:
/// a count and a degree for each node, and then for each edge its source, its id, and its row of
/// each column.
struct PickedEdges {
  PickedEdges() = default;
  /// Throws if the words are not that.
  PickedEdges(std::span<const uint64_t> words, size_t nodes, std::span<const size_t> row_bytes);

  std::span<const uint32_t> counts;
  std::span<const uint32_t> degrees;  ///< How many edges there were to pick from.
  std::span<const graph::NodeId> sources;
  std::span<const int64_t> ids;
  std::vector<std::span<const std::byte>> columns;
};

/// The size of a row of each of these columns of a relation. Throws if it lacks one.
std::vector<size_t> edge_row_bytes(const graph::Manifest& manifest, uint32_t relation,
                                   std::span<const uint32_t> columns);

/// Throws if the relation lacks the column.
const graph::ColumnSpec& column_of(const graph::Manifest& manifest, uint32_t relation,
                                   uint32_t column);

}  // namespace drover::data
