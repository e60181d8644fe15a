#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "dist-runtime/data/rpc/calls.hpp"
#include "dist-runtime/data/sampling/cache.hpp"

namespace drover::data {

/// A view of the edges that were picked for some nodes. It is these arrays, each padded to 8 bytes:
/// a count for each node, and then for each edge its source, its id, and its row of each column.
struct PickedEdges {
  PickedEdges() = default;
  /// Throws if the words are not that.
  PickedEdges(std::span<const uint64_t> words, size_t nodes, std::span<const size_t> row_bytes);

  std::span<const uint32_t> counts;
  std::span<const graph::NodeId> sources;
  std::span<const int64_t> ids;
  std::vector<std::span<const std::byte>> columns;
};

/// The size of a row of each of these columns of a relation. Throws if it lacks one.
std::vector<size_t> edge_row_bytes(const graph::Manifest& manifest, size_t relation,
                                   std::span<const uint32_t> columns);

/// Picks positions among nodes' incoming edges, and gathers what is stored there. An edge's id is
/// the stored one; in a graph that stores none, it is the edge's position among all of the graph's.
class EdgePicker {
 public:
  /// With a cache that has the structure, any node will do, unless columns are wanted.
  EdgePicker(const graph::Manifest& manifest, const graph::Shard& shard, const Cache* cache);

  /// A node's picks are uniform, and depend on the key and the node alone. Throws if `out` would
  /// exceed `most_bytes`.
  void pick(const SampleEdges& call, size_t most_bytes, Buffer<uint64_t>& out);

 private:
  /// The arrays of one of the host's parts, or of the cache.
  struct Lists {
    const uint64_t* offsets = nullptr;
    const graph::NodeId* sources = nullptr;
    const uint16_t* relations = nullptr;
    const uint32_t* ids = nullptr;
    uint64_t first_id = 0;
  };
  /// One node's edges of the relation.
  struct Range {
    const Lists* lists;
    uint64_t begin;
    uint32_t size;
  };

  void find_ranges(const SampleEdges& call);
  void gather_columns(const SampleEdges& call, const PickedEdges& picked) const;

  const graph::Manifest& manifest_;
  const graph::Shard& shard_;
  const Cache* cache_;
  std::vector<Lists> parts_;
  std::array<Lists, 2> cached_;  ///< For the nodes before the host's, and those after.
  Buffer<Range> ranges_;
  Buffer<uint32_t> picks_;  ///< By edge: its place in its node's range.
  std::vector<uint64_t> taken_;
};

}  // namespace drover::data
