#pragma once

#include <cstdint>

namespace drover::data {

/// What a batch carries for its input nodes, besides their ids. The model chooses.
enum class Payload : uint32_t {
  none,
  rows,  ///< Each input's row.
  /// For each of the input layer's targets, its row and the mean of its sampled neighbours' rows,
  /// side by side. With `degrees` that mean is GCN's normalised sum, and with `relations` there is
  /// one for each relation. The layer's block is left out, and its targets are the batch's inputs.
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
  /// An aggregated batch keeps the input layer's block, for the trainer to sum embeddings along.
  bool input_block = false;
};

}  // namespace drover::data
