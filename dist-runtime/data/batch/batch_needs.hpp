#pragma once

#include <cstdint>

namespace drover::data {

/// What a batch carries for its input nodes, besides their ids. The model chooses.
enum class Payload : uint32_t {
  none,
  rows,  ///< Each input's row.
  /// Each input's row and the mean of its sampled neighbours' rows, side by side. The input layer's
  /// aggregation is then done, and its block is left out.
  aggregated,
  /// The rows of the inputs of each node type in turn, each type's as wide as its features.
  by_type,
};

/// What a model asks of its batches.
struct BatchNeeds {
  Payload payload = Payload::aggregated;
  bool degrees = false;
  bool relations = false;
  bool edge_features = false;
};

}  // namespace drover::data
