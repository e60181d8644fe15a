// Each model's step with each objective, on the device and on the CPU.

#include <ATen/ops/rand.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>

#include "dist-runtime/train/models/builtin.hpp"
#include "dist-runtime/train/tasks/classification/heads.hpp"
#include "dist-runtime/train/tasks/link_prediction/head.hpp"
#include "dist-runtime/train/tasks/regression/head.hpp"
#include "drover/model.hpp"
#include "tests/gpu/checks.hpp"

namespace drover::testing {
namespace {

using namespace train;

constexpr int64_t rows = 300;
constexpr int64_t targets = 120;
constexpr int64_t width = 12;

struct Inputs {
  Block block = random_block(targets, rows, 9, false, at::kCPU);
  at::Tensor features = at::randn({rows, width});
  at::Tensor degrees = at::randint(9, 20, {rows}, at::kFloat);
  at::Tensor relations = at::randint(5, block.sources.sizes(), at::kInt);
  at::Tensor shares = at::rand(block.sources.sizes());
  at::Tensor labels = at::randint(2, {targets, 4}, at::kInt);
  at::Tensor negatives = at::randint(targets, {6}, at::kInt);
};

using Loss = BatchLoss (*)(const at::Tensor& out, const at::Tensor& labels,
                           const at::Tensor& negatives);

constexpr std::array<Loss, 4> losses{
    [](const at::Tensor& out, const at::Tensor& labels, const at::Tensor&) {
      return class_loss(out, labels.select(1, 0));
    },
    [](const at::Tensor& out, const at::Tensor& labels, const at::Tensor&) {
      return label_loss(out, labels.to(at::kFloat));
    },
    [](const at::Tensor& out, const at::Tensor& labels, const at::Tensor&) {
      return value_loss(out, labels.to(at::kFloat),
                        {.mean = out.new_ones({1}), .deviation = out.new_full({1}, 2)});
    },
    [](const at::Tensor& out, const at::Tensor& labels, const at::Tensor& negatives) {
      // The few rows that these links use may be all zeros after the ReLU.
      return link_loss({.negatives = 3}, out + 1, labels, negatives, out + 1);
    }};

/// Of the features, and then of each parameter.
std::vector<at::Tensor> gradients(const Inputs& inputs, const char* name, Loss loss,
                                  const Subject& subject) {
  const at::Device device = subject.device();
  const auto model = make_builtin(
      {.model = name, .heads = 3, .bases = 2, .residual = true, .layer_norm = true},
      {.layers = 2, .inputs = width, .hidden = 9, .outputs = 4, .relations = 5, .dropout = 0.2});
  model->to(device);
  const Block block{.offsets = inputs.block.offsets.to(device),
                    .sources = inputs.block.sources.to(device),
                    .degrees = inputs.degrees.to(device),
                    .relations = inputs.relations.to(device),
                    .shares = inputs.shares.to(device)};
  const at::Tensor features = inputs.features.clone().to(device).requires_grad_();
  const at::Tensor labels = inputs.labels.to(device);
  const at::Tensor negatives = inputs.negatives.to(device);

  if (subject.gpu != nullptr) subject.gpu->forbid_synchronising(true);
  const at::Tensor out = model->layer(0, block, features).narrow(1, 0, 4);
  loss(out, labels, negatives).loss.backward();
  if (subject.gpu != nullptr) subject.gpu->forbid_synchronising(false);

  std::vector<at::Tensor> all{features.grad().cpu()};
  for (const at::Tensor& parameter : model->parameters()) {
    if (parameter.grad().defined()) all.push_back(parameter.grad().cpu());
  }
  return all;
}

}  // namespace

void check_models(const Subject& subject) {
  const Inputs inputs;
  for (const char* name : {"sage", "gcn", "gat", "rgcn"}) {
    for (const Loss loss : losses) {
      const auto expected = gradients(inputs, name, loss, {});
      const auto found = as_on_gpu([&] { return gradients(inputs, name, loss, subject); });
      for (size_t at = 0; at < expected.size(); ++at) {
        const auto largest = expected[at].abs().max().item<double>();
        expect(largest > 0 && found.at(at).allclose(expected[at], 0, 1e-3 * largest),
               std::string(name) + " gets the CPU's gradient");
      }
    }
  }
}

}  // namespace drover::testing
