#include <cmath>

#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/models/layered.hpp"

namespace drover::train {

namespace {

class Sage final : public Layered {
 public:
  Sage(const catalog::TrainSpec& settings, const ModelSpec& spec) : Layered(settings, spec) {
    for (int number = 0; number < spec.layers; ++number) {
      // Initialised as torch.nn.Linear is, over the target's and the neighbours' halves together.
      const int64_t inputs = 2 * spec.inputs_of(number);
      add_layer(
          initial_weight({inputs, spec.outputs_of(number)}, 1 / std::sqrt(inputs), key_of(number)));
    }
  }

  Needs own_needs() const override { return {.means_only = true}; }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, self_and_mean(rows, block));
  }
};

const ModelRegistration sage("sage", construct_model<Sage>);

}  // namespace

}  // namespace drover::train
