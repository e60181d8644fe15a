#pragma once

#include <span>

#include "catalog/train_spec.hpp"

namespace drover {

/// How many floats something holds for each target, edge and source of a block.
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
  bool means_given = false;  ///< Its batch brings each target's row and mean, ready to multiply.
  bool learns_rows = false;  ///< Its input rows have a gradient.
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
  /// The width of its matrix product, if that is taken of every source and not of every target.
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

  bool means_only = false;      ///< As Model::Needs has it.
  bool uses_relations = false;  ///< Likewise.
  bool passes_messages = true;  ///< If not, an empty train.fanout chooses it.
  bool is_users = false;        ///< train.program chooses it, and nothing is known of its layers.

  /// Whether train.model can name it.
  bool is_selectable() const { return passes_messages && !is_users; }
};

std::span<const ModelKind> model_kinds();
/// Throws if there is no such model.
const ModelKind& model_kind(const TrainSpec& train);

}  // namespace drover
