#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>

#include <cmath>

#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/models/summing.hpp"

namespace drover::train {

namespace {

class Rgcn final : public Summing {
 public:
  Rgcn(const catalog::TrainSpec& settings, const ModelSpec& spec) : Summing(settings, spec) {
    const int64_t bases = std::min<int64_t>(settings.bases, spec.relations);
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

  Needs own_needs() const override { return {.relations = true}; }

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

const ModelRegistration registration("rgcn", construct_model<Rgcn>);

}  // namespace

}  // namespace drover::train
