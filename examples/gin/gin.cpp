// A graph isomorphism network: each layer passes a node's row, plus the mean of its neighbours',
// through a small perceptron.

#include <drover/model.hpp>
#include <torch/nn/modules/linear.h>

namespace {

class Gin : public drover::Model {
 public:
  explicit Gin(const drover::ModelSpec& spec)
      : spec_(spec), own_weight_(1 + spec.number("epsilon", 0)) {
    for (int number = 0; number < spec.layers; ++number) {
      const std::string name = std::to_string(number);
      inner_.push_back(
          register_module("inner" + name, torch::nn::Linear(spec.inputs_of(number), spec.hidden)));
      outer_.push_back(
          register_module("outer" + name, torch::nn::Linear(spec.hidden, spec.outputs_of(number))));
    }
  }

  Needs needs() const override { return {.means_only = true}; }

  torch::Tensor layer(int number, const drover::Block& block, const torch::Tensor& rows) override {
    const auto halves = drover::self_and_mean(rows, block).chunk(2, 1);
    const torch::Tensor inner = inner_[number]->forward(own_weight_ * halves[0] + halves[1]);
    const torch::Tensor out = outer_[number]->forward(inner.relu());
    return spec_.is_last(number) ? out : torch::dropout(out.relu(), spec_.dropout, is_training());
  }

 private:
  drover::ModelSpec spec_;
  double own_weight_;
  std::vector<std::shared_ptr<torch::nn::LinearImpl>> inner_;
  std::vector<std::shared_ptr<torch::nn::LinearImpl>> outer_;
};

}  // namespace

int main(int argc, char** argv) {
  return drover::run_trainer(
      argc, argv, [](const drover::ModelSpec& spec) { return std::make_shared<Gin>(spec); });
}
