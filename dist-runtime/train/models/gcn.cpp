#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/models/summing.hpp"

namespace drover::train {

namespace {

class Gcn final : public Summing {
 public:
  Gcn(const catalog::TrainSpec& settings, const ModelSpec& spec) : Summing(settings, spec) {
    for (int number = 0; number < spec.layers; ++number) {
      add_layer(initial_matrix(spec.inputs_of(number), spec.outputs_of(number), key_of(number)));
    }
  }

  Needs own_needs() const override { return {.degrees = true}; }

 private:
  at::Tensor sum(int /*number*/, const Block& block, const at::Tensor& rows) const override {
    const at::Tensor degrees = block.degrees.unsqueeze(1);
    const at::Tensor roots = (degrees + 1).rsqrt();
    // The true degree times a uniform sample's mean is the whole sum, without bias.
    const auto halves = self_and_mean(rows * roots, block).chunk(2, 1);
    return halves[0].addcmul(halves[1], own_rows(degrees, block)) * own_rows(roots, block);
  }
};

const ModelRegistration registration("gcn", construct_model<Gcn>);

}  // namespace

}  // namespace drover::train
