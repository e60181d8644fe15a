#pragma once

#include <span>
#include <utility>

#include "catalog/train_spec.hpp"

namespace drover::catalog {

/// The width to which the built-in layers encode an edge's features.
inline constexpr int edge_encoding = 32;

/// A count of floats for each target, each edge and each source of a block.
struct BlockFloats {
  double target = 0;
  double edge = 0;
  double source = 0;

  BlockFloats& operator+=(const BlockFloats& other) {
    return *this = {.target = target + other.target,
                    .edge = edge + other.edge,
                    .source = source + other.source};
  }
};

/// What a layer's memory depends on.
struct LayerShape {
  const TrainSpec& train;
  bool last = false;
  double in = 0;
  double out = 0;
  double relations = 0;
  bool means_given = false;  ///< The batch has each target's row and its sums.
  bool learns_rows = false;  ///< The input rows have a gradient.
};

/// The memory of a model's own part of a layer. The budget adds what all layers have: the output,
/// the residual connection and the layer norm. `./dev bench memory` compares the sums with real
/// peaks.
struct LayerCost {
  double matrices = 1;       ///< Its weights, as a number of `in` by `out` matrices.
  BlockFloats kept;          ///< Made in the forward pass, and kept for the backward pass.
  BlockFloats passing;       ///< Made in the forward pass, and soon dropped.
  BlockFloats gradients;     ///< Held at once in the backward pass.
  double row_gradients = 2;  ///< How many gradients of its input rows it holds at once.
  /// The width of the layer's matrix product, if it is computed for each source, not each target.
  std::optional<double> source_product;
};

/// A model, as far as the launcher and the budget know it. Its layers are in a file of the same
/// name in dist-runtime/train/models.
struct ModelKind {
  std::string_view name;
  std::vector<std::string_view> settings;  ///< The keys of [train] that only such a model uses.
  LayerCost (*cost)(const LayerShape&) = nullptr;
  /// Says what is wrong with the settings, if anything.
  std::string (*check)(const TrainSpec&) = nullptr;

  /// How many sums of each target's rows are all that its layers read; 0 if they read more. See
  /// Model::Needs::means_only.
  uint64_t (*sums)(const TrainSpec&, uint64_t relations) = [](const TrainSpec&,
                                                              uint64_t) -> uint64_t { return 0; };

  bool takes_bf16_rows = false;  ///< On a GPU.
  bool uses_degrees = false;
  bool uses_relations = false;  ///< Whether the layers use the edges' types.
  bool passes_messages = true;  ///< False for the model that an empty train.fanout selects.
  bool is_user_code = false;    ///< The user's own (train.program), whose layers are unknown.

  /// Whether train.model can name it.
  bool is_selectable() const { return passes_messages && !is_user_code; }
};

/// R-GCN's ModelKind::sums. With many relations, the means would be larger than the rows.
inline uint64_t means_by_relation(const TrainSpec& train, uint64_t relations) {
  return std::cmp_less_equal(relations, std::min(train.bases, 8)) ? relations : 0;
}

std::span<const ModelKind> model_kinds();
/// Throws if there is no such model.
const ModelKind& model_kind(const TrainSpec& train);

}  // namespace drover::catalog
