#include "dist-runtime/models/builtin.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include "dist-runtime/models/initial.hpp"
#include "dist-runtime/models/piecewise.hpp"
#include "drover/model.hpp"

namespace drover {
namespace {

/// What the models have in common: each layer has a weight and a bias, and after its own work
/// perhaps a residual connection and a layer norm, and but for the last ReLU and dropout.
class Layered : public Model {
 protected:
  Layered(Architecture architecture, ModelSpec spec)
      : architecture_(std::move(architecture)), spec_(std::move(spec)) {}

  struct Layer {
    at::Tensor weight;
    at::Tensor bias;
    at::Tensor mixing;  ///< Of the model's own kind.
    at::Tensor residual;
    at::Tensor scale;
    at::Tensor shift;
  };

  const Architecture& architecture() const { return architecture_; }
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
    if (architecture_.residual && inputs != outputs) {
      layer.residual =
          add(number, "residual", initial_matrix(inputs, outputs, key_of(number).at(~0ULL)));
    }
    if (architecture_.layer_norm && !spec_.is_last(number)) {
      layer.scale = add(number, "scale", at::ones({outputs}));
      layer.shift = add(number, "shift", at::zeros({outputs}));
    }
    return layers_.emplace_back(layer);
  }

  /// From what the layer's weight is to multiply.
  at::Tensor project(int number, const Block& block, const at::Tensor& rows,
                     const at::Tensor& gathered) const {
    const Layer& layer = layers_.at(number);
    if (architecture_.residual || architecture_.layer_norm) {
      return finish(number, block, rows,
                    dense(gathered, layer.weight, layer.bias, {.bf16 = spec_.bf16}));
    }
    return dense(gathered, layer.weight, layer.bias,
                 {.activated = !spec_.is_last(number),
                  .dropout = dropout(),
                  .key = block.key,
                  .bf16 = spec_.bf16});
  }

  at::Tensor finish(int number, const Block& block, const at::Tensor& rows, at::Tensor out) const {
    const Layer& layer = layers_.at(number);
    const at::ScalarType type = out.scalar_type();
    if (architecture_.residual) {
      const at::Tensor own = own_rows(rows, block);
      out = out + (layer.residual.defined() ? own.mm(layer.residual.to(type)) : own);
    }
    if (layer.scale.defined())
      out = at::layer_norm(out, {out.size(1)}, layer.scale.to(type), layer.shift.to(type));
    return spec_.is_last(number) ? out : relu_dropout(out, dropout(), block.key);
  }

 private:
  double dropout() const { return is_training() ? spec_.dropout : 0; }

  Architecture architecture_;
  ModelSpec spec_;
  std::vector<Layer> layers_;
};

class Plain final : public Layered {
 public:
  Plain(const Architecture& architecture, const ModelSpec& spec) : Layered(architecture, spec) {
    add_layer(initial_matrix(spec.inputs, spec.outputs, key_of(0)));
  }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, rows, rows);
  }
};

class Identity final : public Model {
 public:
  at::Tensor layer(int /*number*/, const Block& /*block*/, const at::Tensor& rows) override {
    return rows;
  }
};

class Sage final : public Layered {
 public:
  Sage(const Architecture& architecture, const ModelSpec& spec) : Layered(architecture, spec) {
    for (int number = 0; number < spec.layers; ++number) {
      // As torch.nn.Linear begins, over the own and the neighbours' half together.
      const int64_t inputs = 2 * spec.inputs_of(number);
      add_layer(
          initial_weight({inputs, spec.outputs_of(number)}, 1 / std::sqrt(inputs), key_of(number)));
    }
  }

  Needs needs() const override { return {.means_only = true}; }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, rows, self_and_mean(rows, block));
  }
};

/// A model that projects a weighted sum of each target's rows.
class Summing : public Layered, public Piecewise {
 public:
  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, rows, sum(number, block, rows));
  }

  Partial gather_piece(int number, const Block& block, const at::Tensor& rows,
                       bool /*first*/) override {
    return Partial::of_edges(sum(number, block, rows), block.sources.size(0));
  }

  at::Tensor finish_pieces(int number, const Block& block, const at::Tensor& rows,
                           const at::Tensor& mean) override {
    return project(number, block, rows, mean);
  }

 protected:
  using Layered::Layered;

  virtual at::Tensor sum(int number, const Block& block, const at::Tensor& rows) const = 0;
};

class Gcn final : public Summing {
 public:
  Gcn(const Architecture& architecture, const ModelSpec& spec) : Summing(architecture, spec) {
    for (int number = 0; number < spec.layers; ++number) {
      add_layer(initial_matrix(spec.inputs_of(number), spec.outputs_of(number), key_of(number)));
    }
  }

  Needs needs() const override { return {.degrees = true}; }

 private:
  at::Tensor sum(int /*number*/, const Block& block, const at::Tensor& rows) const override {
    const at::Tensor degrees = block.degrees.unsqueeze(1);
    const at::Tensor roots = (degrees + 1).rsqrt();
    // The true degree times a uniform sample's mean is the whole sum, without bias.
    const auto halves = self_and_mean(rows * roots, block).chunk(2, 1);
    return halves[0].addcmul(halves[1], own_rows(degrees, block)) * own_rows(roots, block);
  }
};

class Gat final : public Layered, public Piecewise {
 public:
  Gat(const Architecture& architecture, const ModelSpec& spec) : Layered(architecture, spec) {
    const int64_t heads = architecture.heads;
    for (int number = 0; number < spec.layers; ++number) {
      // Hidden layers put their heads side by side, and the last takes their mean.
      const int64_t width = spec.is_last(number) ? spec.outputs : spec.hidden / heads;
      const Key key = key_of(number);
      Layer& layer = add_layer(initial_matrix(spec.inputs_of(number), heads * width, key.at(0)));
      layer.mixing = add(number, "attention",
                         initial_weight({2, heads, width}, 1 / std::sqrt(width), key.at(1)));
    }
  }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return join_heads(number, block, rows,
                      attend(values_and_scores(number, rows), block, architecture().heads));
  }

  Partial gather_piece(int number, const Block& block, const at::Tensor& rows,
                       bool first) override {
    const int64_t heads = architecture().heads;
    const at::Tensor all = values_and_scores(number, rows);
    const auto parts = all.split_with_sizes({all.size(1) - 2 * heads, heads, heads}, 1);
    at::Tensor sources = block.sources.to(at::kLong);
    if (first) sources = at::cat({sources, sources.new_zeros({1})});  // The target itself.
    const at::Tensor sums = parts[1].index_select(0, sources) + parts[2][0];
    const at::Tensor scores = sums.maximum(sums * 0.2);
    const at::Tensor weights =
        all.new_zeros({all.size(0), heads}).index_add_(0, sources, scores.softmax(0));
    return {.mean = parts[0].unflatten(1, {heads, -1}).mul_(weights.unsqueeze(2)).sum(0),
            .log_weight = scores.logsumexp(0).unsqueeze(1)};
  }

  at::Tensor finish_pieces(int number, const Block& block, const at::Tensor& rows,
                           const at::Tensor& mean) override {
    return join_heads(number, block, rows, mean.reshape({1, -1}));
  }

 private:
  at::Tensor values_and_scores(int number, const at::Tensor& rows) const {
    const Layer& layer = parameters_of(number);
    // The scores are linear in the rows too, so one product gives all.
    const at::Tensor scoring =
        (layer.weight.view({rows.size(1), 1, architecture().heads, -1}) * layer.mixing)
            .sum(3)
            .flatten(1);
    const at::Tensor weight = at::cat({layer.weight, scoring}, 1);
    return dense(rows, weight, weight.new_zeros({weight.size(1)}), {.bf16 = spec().bf16});
  }

  at::Tensor join_heads(int number, const Block& block, const at::Tensor& rows,
                        at::Tensor out) const {
    if (spec().is_last(number))
      out = out.unflatten(1, {architecture().heads, spec().outputs}).mean(1);
    return finish(number, block, rows, out + parameters_of(number).bias);
  }
};

class Rgcn final : public Summing {
 public:
  Rgcn(const Architecture& architecture, const ModelSpec& spec) : Summing(architecture, spec) {
    const int64_t bases = std::min<int64_t>(architecture.bases, spec.relations);
    for (int number = 0; number < spec.layers; ++number) {
      const int64_t inputs = spec.inputs_of(number);
      const int64_t outputs = spec.outputs_of(number);
      const Key key = key_of(number);
      Layer& layer = add_layer(
          initial_weight({(1 + bases) * inputs, outputs}, 1 / std::sqrt(inputs), key.at(0)));
      if (bases == spec.relations) continue;
      layer.mixing = add(number, "coefficients",
                         initial_weight({spec.relations, bases}, 1 / std::sqrt(bases), key.at(1)));
    }
  }

  Needs needs() const override { return {.relations = true}; }

 private:
  at::Tensor sum(int number, const Block& block, const at::Tensor& rows) const override {
    const at::Tensor& learned = parameters_of(number).mixing;
    const at::Tensor coefficients =
        learned.defined() ? learned : at::eye(spec().relations, rows.options());
    const at::Tensor weights =
        coefficients.index_select(0, block.relations) * block.shares.unsqueeze(1);
    return at::cat({own_rows(rows, block), weighted_sums(rows, block, weights)}, 1);
  }
};

}  // namespace

std::shared_ptr<Model> make_builtin(const Architecture& architecture, const ModelSpec& spec) {
  const std::string& model = architecture.model;
  if (model == "sage") return std::make_shared<Sage>(architecture, spec);
  if (model == "gcn") return std::make_shared<Gcn>(architecture, spec);
  if (model == "gat") return std::make_shared<Gat>(architecture, spec);
  if (model == "rgcn") return std::make_shared<Rgcn>(architecture, spec);
  TORCH_CHECK(model == "plain", "there is no built-in model ", model);
  return std::make_shared<Plain>(architecture, spec);
}

std::shared_ptr<Model> make_identity() {
  return std::make_shared<Identity>();
}

}  // namespace drover
