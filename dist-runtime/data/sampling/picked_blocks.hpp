#pragma once

#include "dist-runtime/data/sampling/batch_spec.hpp"
#include "dist-runtime/data/sampling/edge_sampler.hpp"
#include "dist-runtime/data/sampling/timed_id_map.hpp"

namespace drover::data {

/// Samples a batch's blocks where edges have times, weights or features. Every node that an example
/// reaches takes that example's time, so at no hop does it see anything later.
class PickedBlocks {
 public:
  PickedBlocks(GraphAccess graph, const BatchSpec& spec, catalog::EdgeSampling how);

  /// `blocks` has one for each layer, input layer first.
  void sample(const Seeds& seeds, Key key, std::span<SampledBlock> blocks);
  /// The sources of the first layer. A node comes once for each time from which it is seen.
  std::span<const graph::NodeId> inputs() const { return ids_.nodes(); }
  /// How many edges each input has before its time.
  void count_degrees(Buffer<float>& degrees);

 private:
  PickedEdges pick(int fanout, Key key);
  void write_features(const PickedEdges& picked, SampledBlock& block) const;

  GraphAccess graph_;
  std::vector<int> fanout_;
  catalog::EdgeSampling how_;
  bool keeps_input_times_;
  bool has_features_;
  EdgeSampler sampler_;
  TimedIdMap ids_;
  std::span<const ExcludedEdge> left_out_;
};

/// The nodes' own times. They are all of one type, which has times.
void fetch_times(GraphAccess graph, std::span<const graph::NodeId> nodes,
                 std::vector<graph::Time>& times);

}  // namespace drover::data
