#include <ATen/ops/cat.h>

#include <cmath>

#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/models/layered.hpp"
#include "dist-runtime/train/models/piecewise.hpp"

namespace drover::train {

namespace {

class Rgcn final : public Layered, public Piecewise {
 public:
  Rgcn(const catalog::TrainSpec& settings, const ModelSpec& spec) : Layered(settings, spec) {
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

  Needs own_needs() const override {
    return {.relations = true,
            .means_only = catalog::means_by_relation(settings(), spec().relations) > 0};
  }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, sum(number, block, rows));
  }

  Partial gather_piece(int number, const Block& block, const at::Tensor& rows,
                       bool /*first*/) override {
    return Partial::of_edges(sum(number, block, rows), block.sources.size(0));
  }

  at::Tensor finish_pieces(int number, const Block& block, const at::Tensor& /*rows*/,
                           const at::Tensor& mean) override {
    return project(number, block, mean);
  }

 private:
  at::Tensor sum(int number, const Block& block, const at::Tensor& rows) const {
    const at::Tensor& coefficients = parameters_of(number).mixing;
    if (!coefficients.defined()) return self_and_relation_means(rows, block, spec().relations);
    const at::Tensor weights =
        coefficients.index_select(0, block.relations) * block.shares.unsqueeze(1);
    return at::cat({own_rows(rows, block), weighted_sums(rows, block, weights)}, 1);
  }
};

const ModelRegistration rgcn("rgcn", construct_model<Rgcn>);

}  // namespace

}  // namespace drover::train
