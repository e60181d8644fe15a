#include "dist-runtime/models/sage.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include "dist-runtime/models/model.hpp"

namespace drover {
namespace {

/// As torch.nn.Linear begins, over the own and the neighbours' half together.
at::Tensor initial_weight(int64_t inputs, int64_t outputs, Key key) {
  const double bound = 1 / std::sqrt(static_cast<double>(2 * inputs));
  at::Tensor weight = at::empty({2 * inputs, outputs});
  const std::span values(weight.data_ptr<float>(), static_cast<size_t>(weight.numel()));
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] = static_cast<float>((2 * key.at(at).unit() - 1) * bound);
  }
  return weight;
}

class Sage final : public Model {
 public:
  explicit Sage(const SageSpec& spec) : spec_(spec) {
    for (size_t number = 0; number < spec.layers; ++number) {
      const int64_t inputs = number == 0 ? spec.features + spec.embedding : spec.hidden;
      const int64_t outputs = number + 1 == spec.layers ? spec.classes : spec.hidden;
      const std::string prefix = "layer" + std::to_string(number);
      const Key key = Key(spec.seed, Purpose::weights).at(number);
      layers_.push_back(
          {.weight = register_parameter(prefix + "_weight", initial_weight(inputs, outputs, key)),
           .bias = register_parameter(prefix + "_bias", at::zeros({outputs}))});
    }
  }

  Payload payload(size_t layer) const override {
    if (layer > 0 || spec_.embedding == 0) return Payload::aggregated;
    return spec_.features > 0 ? Payload::rows : Payload::none;
  }

  at::Tensor layer(size_t number, const at::Tensor& rows, const Block* block, Key key) override {
    const Layer& parameters = layers_.at(number);
    return dense(block != nullptr ? self_and_mean(rows, *block) : rows, parameters.weight,
                 parameters.bias,
                 {.activated = number + 1 < layers_.size(),
                  .dropout = is_training() ? spec_.dropout : 0,
                  .key = key,
                  .bf16 = bf16_products});
  }

 private:
  struct Layer {
    at::Tensor weight;
    at::Tensor bias;
  };

  SageSpec spec_;
  std::vector<Layer> layers_;
};

}  // namespace

std::shared_ptr<Model> make_sage(const SageSpec& spec) {
  return std::make_shared<Sage>(spec);
}

}  // namespace drover
