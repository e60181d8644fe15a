#pragma once

#include "dist-runtime/data/sampling/batch_builder.hpp"
#include "dist-runtime/data/sampling/edge_table.hpp"

namespace drover::data {

/// Makes a batch for the decoder of an edge task: the neighbourhoods of both ends of each example,
/// as of its time, with the example's own features and its label.
class EdgeBatch {
 public:
  EdgeBatch(const graph::Manifest& manifest, size_t edge_type);

  BatchLayout sample(BatchBuilder& builder, EdgeRows examples, Key key);
  /// Writes the arrays that the builder does not.
  void fill(const Batch& batch) const;

 private:
  const graph::EdgeType& type_;
  int32_t relation_;
  std::vector<uint32_t> own_features_;
  EdgeRows examples_;
  TimedIdMap seeds_;
  std::vector<LinkLabel> links_;
};

}  // namespace drover::data
