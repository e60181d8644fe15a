#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "catalog/models.hpp"
#include "dist-runtime/train/models/initial.hpp"
#include "drover/model.hpp"

namespace drover::train {

/// The base of the built-in models. Each layer has a weight and a bias. After the model's own work
/// come a term for the edges' features if they have any, an optional residual connection and layer
/// norm, and in all but the last layer ReLU and dropout.
class Layered : public Model {
 public:
  Needs needs() const final {
    Needs all = own_needs();
    if (spec_.edge_features == 0) return all;
    return {.degrees = all.degrees, .relations = true, .edge_features = true};
  }

 protected:
  Layered(catalog::TrainSpec settings, ModelSpec spec)
      : settings_(std::move(settings)), spec_(std::move(spec)) {}

  struct Layer {
    at::Tensor weight;
    at::Tensor bias;
    at::Tensor mixing;  ///< A parameter whose meaning depends on the model.
    at::Tensor residual;
    at::Tensor scale;
    at::Tensor shift;
    at::Tensor edge_encoder;
    at::Tensor edge_bias;  ///< A row for each relation.
    at::Tensor edge_weight;
  };

  virtual Needs own_needs() const { return {}; }

  const catalog::TrainSpec& settings() const { return settings_; }
  const ModelSpec& spec() const { return spec_; }
  const Layer& parameters_of(int number) const { return layers_.at(number); }
  Key key_of(int number) const { return Key(spec_.seed, Purpose::weights).at(number); }

  at::Tensor add(int number, const std::string& name, at::Tensor values) {
    return register_parameter("layer" + std::to_string(number) + "_" + name, std::move(values));
  }

  Layer& add_layer(at::Tensor weight) {
    const auto number = static_cast<int>(layers_.size());
    const int64_t inputs = spec_.inputs_of(number);
    const int64_t outputs = spec_.outputs_of(number);
    Layer layer{.weight = add(number, "weight", std::move(weight)),
                .bias = add(number, "bias", at::zeros({outputs}))};
    if (settings_.residual && inputs != outputs) {
      layer.residual =
          add(number, "residual", initial_matrix(inputs, outputs, key_of(number).at(~0ULL)));
    }
    if (settings_.layer_norm && !spec_.is_last(number)) {
      layer.scale = add(number, "scale", at::ones({outputs}));
      layer.shift = add(number, "shift", at::zeros({outputs}));
    }
    if (spec_.edge_features > 0) {
      const Key key = key_of(number).at(~1ULL);
      constexpr int64_t width = catalog::edge_encoding;
      layer.edge_encoder =
          add(number, "edge_encoder", initial_matrix(spec_.edge_features, width, key.at(0)));
      layer.edge_bias =
          add(number, "edge_bias", initial_weight({spec_.relations, width}, 0.5, key.at(1)));
      layer.edge_weight = add(number, "edge_weight", initial_matrix(width, outputs, key.at(2)));
    }
    return layers_.emplace_back(layer);
  }

  /// The layer's output, from `gathered`. That begins with the targets' own rows, and ends with
  /// what the layer's weight multiplies.
  at::Tensor project(int number, const Block& block, at::Tensor gathered) const {
    const Layer& layer = layers_.at(number);
    at::Tensor weight = layer.weight;
    const int64_t unused = gathered.size(1) - weight.size(0);
    if (settings_.residual) {
      // The connection is one more term of the same product.
      const int64_t inputs = spec_.inputs_of(number);
      const at::Tensor residual =
          layer.residual.defined() ? layer.residual : at::eye(inputs, weight.options());
      weight = at::constant_pad_nd(weight, {0, 0, unused, 0}) +
               at::constant_pad_nd(residual, {0, 0, 0, gathered.size(1) - inputs});
    } else if (unused > 0) {
      gathered = gathered.slice(1, unused);
    }
    if (layer.scale.defined() || layer.edge_weight.defined())
      return activate(number, block, dense(gathered, weight, layer.bias, {.bf16 = spec_.bf16}),
                      gathered.scalar_type());
    return dense(gathered, weight, layer.bias,
                 {.activated = !spec_.is_last(number),
                  .dropout = dropout(),
                  .key = block.key,
                  .bf16 = spec_.bf16});
  }

  /// The layer's output, for a model that has done its own projection.
  at::Tensor finish(int number, const Block& block, const at::Tensor& rows, at::Tensor out) const {
    const Layer& layer = layers_.at(number);
    if (settings_.residual) {
      const at::Tensor own = own_rows(rows, block);
      out = out + (layer.residual.defined() ? dense(own, layer.residual, at::zeros_like(layer.bias))
                                            : own);
    }
    return activate(number, block, std::move(out), rows.scalar_type());
  }

 private:
  at::Tensor activate(int number, const Block& block, at::Tensor out, at::ScalarType type) const {
    const Layer& layer = layers_.at(number);
    if (layer.edge_weight.defined()) out = out + edge_term(layer, block);
    if (spec_.is_last(number)) return out;
    if (!layer.scale.defined()) return relu_dropout(out.to(type), dropout(), block.key);
    return norm_relu_dropout(out, layer.scale, layer.shift, dropout(), block.key).to(type);
  }

  /// For each relation, the mean of the edges' encoded features; and the sum of those means.
  static at::Tensor edge_term(const Layer& layer, const Block& block) {
    const at::Tensor encoded = layer.edge_bias.index_select(0, block.relations)
                                   .addmm(block.edge_features, layer.edge_encoder)
                                   .relu_();
    const Block edges{.offsets = block.offsets,
                      .sources = at::arange(block.sources.size(0), block.sources.options())};
    return weighted_sums(encoded, edges, block.shares.unsqueeze(1)).mm(layer.edge_weight);
  }

  double dropout() const { return is_training() ? spec_.dropout : 0; }

  catalog::TrainSpec settings_;
  ModelSpec spec_;
  std::vector<Layer> layers_;
};

}  // namespace drover::train
