#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/models/layered.hpp"

namespace drover::train {

namespace {

class Plain final : public Layered {
 public:
  Plain(const catalog::TrainSpec& settings, const ModelSpec& spec) : Layered(settings, spec) {
    add_layer(initial_matrix(spec.inputs, spec.outputs, key_of(0)));
  }

  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, rows);
  }
};

class Identity final : public Model {
 public:
  at::Tensor layer(int /*number*/, const Block& /*block*/, const at::Tensor& rows) override {
    return rows;
  }
};

const ModelRegistration plain("plain", construct_model<Plain>);

}  // namespace

std::shared_ptr<Model> make_identity() {
  return std::make_shared<Identity>();
}

}  // namespace drover::train
