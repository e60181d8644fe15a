#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/models/layered.hpp"

namespace drover::train {

namespace {

class Gcn final : public Layered {
 public:
  Gcn(const catalog::TrainSpec& settings, const ModelSpec& spec) : Layered(settings, spec) {
    for (int number = 0; number < spec.layers; ++number) {
      add_layer(initial_matrix(spec.inputs_of(number), spec.outputs_of(number), key_of(number)));
    }
  }

  Needs own_needs() const override { return {.degrees = true, .means_only = true}; }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, self_and_normalized_sum(rows, block));
  }
};

const ModelRegistration gcn("gcn", construct_model<Gcn>);

}  // namespace

}  // namespace drover::train
