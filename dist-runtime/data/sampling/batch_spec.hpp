#pragma once

#include "catalog/train_spec.hpp"
#include "dist-runtime/data/batch/batch_needs.hpp"
#include "dist-runtime/data/rpc/graph_access.hpp"

namespace drover::data {

/// What to sample and fetch around a batch's seeds.
struct BatchSpec {
  std::vector<int> fanout;  ///< Input layer first.
  Payload payload = Payload::aggregated;
  bool degrees = false;
  bool relations = false;
  bool edge_features = false;
  bool input_block = false;
  int weighting_fanout = -1;                    ///< See weight_relations().
  std::string column = graph::features_column;  ///< Where the payload's rows come from.
  bool normalize = false;
  catalog::InputMap inputs;
  std::optional<catalog::EdgeSampling> edges;  ///< With it, the payload is not aggregated.
  std::optional<size_t> labelled_type;  ///< The seeds' node type, if the batch has their labels.
};

/// The nodes that a batch starts from.
struct Seeds {
  std::span<const graph::NodeId> nodes;
  /// Empty, or each node's own time, which counts if sampling is by time. No two seeds are the same
  /// node at the same time.
  std::span<const graph::Time> times;
  std::span<const ExcludedEdge> left_out;  ///< Ascending.
};

/// One layer's edges, as they are sampled.
struct SampledBlock {
  Buffer<int32_t> offsets;
  Buffer<graph::LocalId> sources;
  Buffer<int32_t> relations;
  Buffer<float> edge_features;
};

/// An edge's offset in a block. Throws if it does not fit.
int32_t edge_offset(size_t edges);

}  // namespace drover::data
