#pragma once

#include <span>
#include <vector>

#include "dist-runtime/data/batch/batch.hpp"
#include "dist-runtime/data/batch/hot_set.hpp"
#include "dist-runtime/data/sampling/feature_reader.hpp"
#include "dist-runtime/data/sampling/hop_sampler.hpp"
#include "dist-runtime/data/sampling/id_map.hpp"
#include "dist-runtime/data/sampling/input_sums.hpp"
#include "dist-runtime/data/sampling/picked_blocks.hpp"
#include "dist-runtime/data/sampling/row_fetcher.hpp"

namespace drover::data {

/// Makes a batch in two stages, since its size must be known before it is given room.
/// Its buffers are kept from one batch to the next.
class BatchBuilder {
 public:
  /// With `hot`, batches have references in place of the hot nodes' rows.
  BatchBuilder(GraphAccess graph, BatchSpec spec, std::optional<HotSet> hot = {});
  BatchBuilder(const BatchBuilder&) = delete;
  BatchBuilder& operator=(const BatchBuilder&) = delete;
  ~BatchBuilder() = default;

  const BatchSpec& spec() const { return spec_; }
  bool samples_by_time() const { return spec_.edges && spec_.edges->by_time; }

  /// Samples around the seeds, and fetches the rows that the batch needs. Its nodes and edges
  /// depend on the seeds and the key alone; its sums, to rounding, also on the host and its cache.
  BatchLayout sample(const Seeds& seeds, Key key);
  /// The same for distinct nodes of one type. Each is seen from its own time, if it has one.
  BatchLayout sample(std::span<const graph::NodeId> nodes, Key key);

  struct GivenEdges {
    std::span<const uint32_t> sources;
    std::span<const uint32_t> relations;
    std::span<const float> shares;  ///< By relation: the share of each of its edges.
  };
  /// As sample(), for one hop of one node, with these edges in place of a sample. They are read
  /// until fill().
  BatchLayout take_edges(graph::NodeId target, const GivenEdges& edges);
  /// Writes the arrays of what was last sampled.
  void fill(const Batch& batch) const;
  std::span<const graph::NodeId> inputs() const {
    return picked_ ? picked_->inputs() : ids_.nodes();
  }

 private:
  /// Calls `take` with each node's sampled sources that are not left out, and their relations.
  template <class Take>
  void sample_hop(int fanout, Key key, bool with_relations, Take take);
  BatchLayout lay_out(const Seeds& seeds, Key key);
  bool is_aggregated() const { return spec_.payload == Payload::aggregated; }
  void sample_blocks(const Seeds& seeds, Key key);
  /// Either of `block` and `sums` may be null.
  void sample_layer(int fanout, Key key, SampledBlock* block, InputSums* sums);
  void count_degrees();
  void normalize_sums();
  void refer(const HotSet& hot, std::span<const graph::NodeId> nodes, BatchLayout& layout);
  void fetch_rows(BatchLayout& layout);
  void fetch_by_type(BatchLayout& layout);
  void fill_shares(const BlockArrays& block) const;
  void fill_payload(const Batch& batch) const;

  GraphAccess graph_;
  BatchSpec spec_;
  std::optional<HotSet> hot_;
  HopSampler hops_;
  IdMap ids_;
  std::optional<PickedBlocks> picked_;  ///< In place of those two, with BatchSpec::edges.
  std::vector<graph::Time> times_;
  std::vector<SampledBlock> blocks_;
  std::span<const ExcludedEdge> left_out_;
  std::optional<GivenEdges> given_;
  Buffer<float> degrees_;
  Buffer<graph::LocalId> by_type_;
  Buffer<graph::NodeId> row_nodes_;  ///< The inputs in that order.
  InputSums sums_;
  Buffer<float> source_degrees_;
  std::optional<IdMap> cold_;
  Buffer<int32_t> references_;
  // For Payload::by_type, these three vectors have an entry for each node type.
  std::vector<graph::ColumnId> columns_;
  std::vector<RowFetcher> rows_;
  std::vector<FeatureReader> readers_;
  RowFetcher labels_;
};

}  // namespace drover::data
