#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "dist-runtime/data/sampling/cache.hpp"
#include "dist-runtime/data/sampling/picked_edges.hpp"

namespace drover::data {

/// Picks positions among nodes' incoming edges, uniformly, by weight or by time, and gathers what
/// is stored there. An edge's id is the stored one; in a graph that stores none, it is the edge's
/// position among all of the graph's.
class EdgePicker {
 public:
  /// With a cache that has the stored edges, and the columns if any are read, any node will do.
  EdgePicker(const graph::Manifest& manifest, const graph::Shard& shard, const Cache* cache);

  /// A node's picks depend on the key, the node and its time alone. Over all relations they come
  /// in order of relation, and `last` shares the fanout out evenly among the relations. An edge of
  /// weight 0 is never picked. Throws if `out` would exceed `most_bytes`.
  void pick(const SampleEdges& call, size_t most_bytes, Buffer<uint64_t>& out);

 private:
  /// The arrays of one part, which is the host's or is in the cache.
  struct Lists {
    const graph::Part* own = nullptr;
    int part = 0;
    const graph::NodeId* sources = nullptr;
    const uint16_t* relations = nullptr;
    const uint32_t* ids = nullptr;
    const uint32_t* rows = nullptr;
    const graph::Time* times = nullptr;
    const uint64_t* offsets = nullptr;
    uint64_t base = 0;  ///< The first of the offsets, which in the cache run on from part to part.
    uint64_t first_id = 0;
    std::vector<std::vector<const std::byte*>> columns;  ///< By relation, once it has been read.

    uint32_t relation(uint64_t edge) const { return relations == nullptr ? 0 : relations[edge]; }
  };
  /// A run of one node's edges.
  struct Range {
    Lists* lists;
    uint64_t begin;
    uint32_t size;
  };

  void list_parts();
  void find_ranges(const SampleEdges& call);
  /// Narrows each range to the edges that may be picked, which must be a run, and counts the picks.
  void narrow(const SampleEdges& call, uint32_t* counts, uint32_t* degrees);
  /// Makes the picks where the edges that may be picked are not a run, or are not equally likely.
  void pick_in_detail(const SampleEdges& call, uint32_t* counts, uint32_t* degrees);
  void find_runs(Range all, const graph::Time* before, std::span<const ExcludedEdge> left_out);
  void pick_latest(uint32_t fanout, Range all);
  void pick_by_weight(const EdgeOptions& options, Key key, Range all);
  void pick_uniformly(const EdgeOptions& options, Key key, Range all, uint32_t degree);
  void gather_sources(const SampleEdges& call, const PickedEdges& picked, bool are_picked);
  void gather_column(uint32_t column, const PickedEdges& picked, std::span<std::byte> out);
  const std::byte* row_of(Lists& lists, uint64_t edge, uint32_t column, size_t bytes) const;
  double weight_of(Lists& lists, uint64_t edge, uint32_t column) const;

  const graph::Manifest& manifest_;
  const graph::Shard& shard_;
  const Cache* cache_;
  std::vector<Lists> parts_;
  std::vector<uint32_t> begins_;  ///< Each part's first node.
  /// By edge type: its column of features, and of weights.
  std::vector<std::optional<uint32_t>> features_;
  std::vector<std::optional<uint32_t>> weights_;
  Buffer<Range> ranges_;
  Buffer<uint32_t> picks_;  ///< By edge: its place in its node's range.
  std::vector<Range> runs_;
  std::vector<std::pair<double, uint32_t>> weighted_;
  std::vector<uint64_t> taken_;
};

}  // namespace drover::data
