#include "dist-runtime/models/learner.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <torch/optim/adam.h>

#include "dist-runtime/models/model.hpp"

namespace drover {
namespace {

at::Tensor wrap(std::span<int32_t> values) {
  return at::from_blob(values.data(), {std::ssize(values)}, at::kInt);
}

}  // namespace

struct Learner::State {
  std::shared_ptr<Model> model;
  Group& group;
  torch::optim::Adam optimizer;
  /// Every parameter's gradient is a view of this, and the step's totals follow them, so that one
  /// all-reduce carries everything.
  at::Tensor shared;
  at::Tensor step_totals;
  at::Tensor totals = at::zeros({2}, at::kDouble);
  at::Tensor inferred;

  /// Runs the layers that the batch has, the first of which is the model's `layer`.
  at::Tensor forward(const Batch& batch, size_t layer, Key key) const {
    at::Tensor rows = at::from_blob(batch.payload.data(),
                                    {batch.shape.inputs, batch.shape.payload_width}, at::kFloat);
    if (batch.shape.payload == Payload::aggregated) {
      rows = model->layer(layer, rows, nullptr, key.at(layer));
      ++layer;
    }
    for (const BlockArrays& arrays : std::span(batch.blocks).first(batch.shape.block_count)) {
      const Block block{.offsets = wrap(arrays.offsets), .sources = wrap(arrays.sources)};
      rows = model->layer(layer, rows, &block, key.at(layer));
      ++layer;
    }
    return rows;
  }
};

Learner::Learner(std::shared_ptr<Model> model, const LearnerSpec& spec, Group& group) {
  at::set_num_threads(spec.threads);
  std::vector<at::Tensor> parameters = model->parameters();
  state_.reset(new State{
      .model = std::move(model),
      .group = group,
      .optimizer = torch::optim::Adam(
          parameters, torch::optim::AdamOptions(spec.lr).weight_decay(spec.weight_decay))});
  int64_t size = 0;
  for (const at::Tensor& parameter : parameters) size += parameter.numel();
  state_->shared = at::zeros({size + 2});
  state_->step_totals = state_->shared.narrow(0, size, 2);
  int64_t start = 0;
  for (const at::Tensor& parameter : parameters) {
    parameter.mutable_grad() =
        state_->shared.narrow(0, start, parameter.numel()).view_as(parameter);
    start += parameter.numel();
  }
}

Learner::~Learner() = default;

Payload Learner::payload() const {
  return state_->model->payload();
}

void Learner::compute_gradient(const Batch& batch, Key dropout_key) {
  state_->shared.zero_();
  if (batch.labels.empty()) return;
  state_->model->train();
  const at::Tensor scores = state_->forward(batch, 0, dropout_key);
  const at::Tensor labels = wrap(batch.labels).to(at::kLong);
  const at::Tensor loss = at::cross_entropy_loss(scores, labels, {}, at::Reduction::Sum);
  loss.div(static_cast<double>(batch.shape.global_seeds)).backward();

  const at::NoGradGuard no_gradient;
  state_->step_totals[0].copy_(loss);
  state_->step_totals[1].copy_(scores.argmax(1).eq(labels).sum());
}

void Learner::update() {
  state_->group.sum(state_->shared, Activity::reducing_gradients);
  state_->optimizer.step();
  state_->totals.add_(state_->step_totals);
}

Totals Learner::take_totals() {
  const Totals totals{.loss = state_->totals[0].item<double>(),
                      .correct = state_->totals[1].item<double>()};
  state_->totals.zero_();
  return totals;
}

std::span<const float> Learner::infer(size_t layer, const Batch& batch) {
  const at::NoGradGuard no_gradient;
  state_->model->eval();
  state_->inferred = state_->forward(batch, layer, Key()).contiguous();
  return {state_->inferred.const_data_ptr<float>(), static_cast<size_t>(state_->inferred.numel())};
}

std::vector<NamedArray> Learner::weights() const {
  std::vector<NamedArray> arrays;
  for (const auto& parameter : state_->model->named_parameters()) {
    const at::Tensor values = parameter.value().detach().contiguous();
    const auto* first = values.const_data_ptr<float>();
    arrays.push_back({.name = parameter.key(),
                      .shape = values.sizes().vec(),
                      .values = {first, first + values.numel()}});
  }
  return arrays;
}

}  // namespace drover
