#pragma once

#include <span>
#include <vector>

#include "dist-runtime/batch/batch.hpp"
#include "dist-runtime/batch/hot_set.hpp"
#include "dist-runtime/sampling/hop_sampler.hpp"
#include "dist-runtime/sampling/id_map.hpp"
#include "dist-runtime/sampling/row_fetcher.hpp"

namespace drover {

/// How to make batches.
struct Recipe {
  std::vector<int> fanout;  ///< Input layer first.
  Payload payload = Payload::aggregated;
  ColumnId column = ColumnId::features;  ///< Where the payload's rows come from.
  bool normalize = false;
  bool labels = true;
  std::optional<HotSet> hot;  ///< With it, batches have references in place of these rows.
};

/// Makes a batch in two stages, since its size must be known before it is given room.
/// Its buffers are kept from one batch to the next.
class BatchBuilder {
 public:
  BatchBuilder(GraphAccess graph, Recipe recipe);

  /// Samples around the seeds, which are distinct, and fetches the rows that the batch needs.
  /// Its nodes and edges depend on the seeds and the key alone; its sums, to rounding, also on
  /// the host and its cache.
  BatchShape sample(std::span<const NodeId> seeds, Key key);
  /// Writes the arrays of what was last sampled.
  void fill(const Batch& batch) const;
  std::span<const NodeId> inputs() const { return ids_.nodes(); }

 private:
  struct Block {
    Buffer<int32_t> offsets;
    Buffer<LocalId> sources;
  };

  BlockShape sample_block(int fanout, Key key, Block& block);
  void sample_unlabelled_hop(int fanout, Key key);
  void refer(const HotSet& hot, BatchShape& shape);

  GraphAccess graph_;
  Recipe recipe_;
  HopSampler hops_;
  IdMap ids_;
  std::vector<Block> blocks_;
  /// The input nodes; for an aggregated payload their neighbours follow, one for each edge.
  Buffer<NodeId> row_nodes_;
  Buffer<int32_t> input_offsets_;
  std::optional<IdMap> cold_;
  Buffer<int32_t> references_;
  RowFetcher rows_;
  RowFetcher labels_;
};

}  // namespace drover
