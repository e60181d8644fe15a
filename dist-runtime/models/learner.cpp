#include "dist-runtime/models/learner.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/zeros.h>
#include <torch/optim/adam.h>

#include "dist-runtime/models/gradient_buckets.hpp"
#include "dist-runtime/models/model.hpp"

namespace drover {
namespace {

std::vector<at::Tensor> parameters_on(Model& model, at::Device device) {
  model.to(device);
  return model.parameters();
}

NamedArray to_array(std::string name, const at::Tensor& tensor) {
  const at::Tensor values = tensor.detach().cpu().contiguous();
  const auto* first = values.const_data_ptr<float>();
  return {.name = std::move(name),
          .shape = values.sizes().vec(),
          .values = {first, first + values.numel()}};
}

at::Tensor from_arrays(std::span<const NamedArray> arrays, const std::string& name,
                       const at::Tensor& like) {
  const auto found = std::ranges::find(arrays, name, &NamedArray::name);
  TORCH_CHECK(found != arrays.end() && like.sizes() == found->shape, "the saved model has no ",
              name, " of shape ", like.sizes());
  const at::Tensor values = at::empty(like.sizes());
  std::ranges::copy(found->values, values.data_ptr<float>());
  return values.to(like.device());
}

/// Makes tensors of a batch's arrays, and copies them only if the batch lies elsewhere.
struct Viewer {
  at::Device from;
  at::Device to;

  template <class Element>
  at::Tensor operator()(std::span<Element> values) const {
    const auto options = at::TensorOptions(c10::CppTypeToScalarType<Element>::value).device(from);
    if (values.empty()) return at::empty({0}, options.device(to));
    return at::for_blob(values.data(), {std::ssize(values)})
        .options(options)
        .target_device(from)
        .make_tensor()
        .to(to);
  }
};

}  // namespace

struct Learner::State {
  State(std::shared_ptr<Model> trained, const LearnerSpec& spec, Group& ranks)
      : model(std::move(trained)),
        group(ranks),
        device(spec.gpu ? at::Device(at::kCUDA, static_cast<c10::DeviceIndex>(*spec.gpu))
                        : at::Device(at::kCPU)),
        precision(spec.bf16 && spec.gpu ? at::kBFloat16 : at::kFloat),
        optimizer(parameters_on(*model, device),
                  torch::optim::AdamOptions(spec.lr).weight_decay(spec.weight_decay)),
        buckets(model->parameters(), 2, spec.bucket_bytes, group),
        totals(at::zeros({2}, at::TensorOptions(at::kDouble).device(device))) {
    model->bf16_products = spec.bf16;
  }

  std::shared_ptr<Model> model;
  Group& group;
  at::Device device;
  at::ScalarType precision;
  torch::optim::Adam optimizer;
  GradientBuckets buckets;  ///< Its extras are the step's loss and its correct answers.
  at::Tensor totals;
  at::Tensor hot;
  int64_t hot_filled = 0;
  at::Tensor embedded;
  at::Tensor brought_back;  ///< What the last span that was returned points into.

  std::span<const float> bring_back(const at::Tensor& tensor) {
    brought_back = tensor.cpu().contiguous();
    return {brought_back.const_data_ptr<float>(), static_cast<size_t>(brought_back.numel())};
  }

  void embed(const Batch& batch, std::span<float> rows) {
    embedded = at::Tensor();
    if (rows.empty()) return;
    embedded = Viewer{.from = at::kCPU, .to = device}(rows).view({batch.shape.inputs, -1}).detach();
  }

  at::Tensor payload_rows(const Batch& batch, const Viewer& view) const {
    const at::Tensor payload =
        view(batch.payload).view({batch.shape.payload_rows(), batch.shape.payload_width});
    if (!batch.shape.referenced) return payload.to(precision);
    const at::Tensor references = view(batch.references);
    const int64_t inputs = batch.shape.inputs;
    const Block edges{.offsets = view(batch.reference_offsets),
                      .sources = references.slice(0, inputs)};
    return gather(hot, payload, references.slice(0, 0, inputs),
                  batch.shape.payload == Payload::aggregated ? &edges : nullptr);
  }

  at::Tensor input_rows(const Batch& batch, const Viewer& view) const {
    if (!embedded.defined()) return payload_rows(batch, view);
    if (batch.shape.payload == Payload::none) return embedded.to(precision);
    return at::cat({payload_rows(batch, view), embedded.to(precision)}, 1);
  }

  /// Runs the layers that the batch has, the first of which is the model's `layer`.
  at::Tensor forward(const Batch& batch, const Viewer& view, size_t layer, Key key) const {
    at::Tensor rows = input_rows(batch, view);
    if (batch.shape.payload == Payload::aggregated) {
      rows = model->layer(layer, rows, nullptr, key.at(layer));
      ++layer;
    }
    for (const BlockArrays& arrays : std::span(batch.blocks).first(batch.shape.block_count)) {
      const Block block{.offsets = view(arrays.offsets), .sources = view(arrays.sources)};
      rows = model->layer(layer, rows, &block, key.at(layer));
      ++layer;
    }
    return rows.to(at::kFloat);
  }
};

Learner::Learner(std::shared_ptr<Model> model, const LearnerSpec& spec, Group& group) {
  at::set_num_threads(spec.threads);
  state_ = std::make_unique<State>(std::move(model), spec, group);
}

Learner::~Learner() = default;

Payload Learner::payload(size_t layer) const {
  return state_->model->payload(layer);
}

void Learner::reserve_hot_rows(int64_t count, int64_t width) {
  state_->hot =
      at::empty({count, width}, at::TensorOptions(state_->precision).device(state_->device));
  state_->hot_filled = 0;
}

void Learner::add_hot_rows(std::span<float> rows) {
  const int64_t width = state_->hot.size(1);
  const int64_t count = std::ssize(rows) / width;
  state_->hot.narrow(0, state_->hot_filled, count)
      .copy_(at::from_blob(rows.data(), {count, width}, at::kFloat));
  state_->hot_filled += count;
}

void Learner::compute_gradient(const Batch& batch, Key dropout_key, std::span<float> embedded) {
  state_->buckets.begin_step();
  state_->embed(batch, embedded);
  if (batch.labels.empty()) return;
  if (!embedded.empty()) state_->embedded.requires_grad_();
  state_->model->train();
  const Viewer view{.from = state_->device, .to = state_->device};
  const at::Tensor scores = state_->forward(batch, view, 0, dropout_key);
  const at::Tensor labels = view(batch.labels).to(at::kLong);
  const at::Tensor loss = at::cross_entropy_loss(scores, labels, {}, at::Reduction::Sum);
  {
    const at::NoGradGuard no_gradient;
    state_->buckets.extras()[0].copy_(loss);
    state_->buckets.extras()[1].copy_(scores.argmax(1).eq(labels).sum());
  }
  loss.div(static_cast<double>(batch.shape.global_seeds)).backward();
}

std::span<const float> Learner::embedding_gradient() {
  if (!state_->embedded.defined()) return {};
  return state_->bring_back(state_->embedded.grad());
}

void Learner::update() {
  state_->buckets.finish_step();
  state_->optimizer.step();
  state_->totals.add_(state_->buckets.extras());
}

Totals Learner::take_totals() {
  state_->group.settle();
  const at::Tensor totals = state_->totals.cpu();
  const Totals taken{.loss = totals[0].item<double>(), .correct = totals[1].item<double>()};
  state_->totals.zero_();
  return taken;
}

std::span<const float> Learner::infer(size_t layer, const Batch& batch, std::span<float> embedded) {
  const at::NoGradGuard no_gradient;
  state_->model->eval();
  state_->embed(batch, embedded);
  return state_->bring_back(
      state_->forward(batch, {.from = at::kCPU, .to = state_->device}, layer, Key()));
}

std::vector<NamedArray> Learner::weights() const {
  std::vector<NamedArray> arrays;
  for (const auto& parameter : state_->model->named_parameters()) {
    arrays.push_back(to_array(parameter.key(), parameter.value()));
  }
  return arrays;
}

std::vector<NamedArray> Learner::moments() const {
  std::vector<NamedArray> arrays;
  for (const auto& parameter : state_->model->named_parameters()) {
    const auto found = state_->optimizer.state().find(parameter->unsafeGetTensorImpl());
    if (found == state_->optimizer.state().end()) continue;
    const auto& adam = static_cast<const torch::optim::AdamParamState&>(*found->second);
    arrays.push_back(to_array("first." + parameter.key(), adam.exp_avg()));
    arrays.push_back(to_array("second." + parameter.key(), adam.exp_avg_sq()));
  }
  return arrays;
}

void Learner::load(std::span<const NamedArray> arrays, uint64_t steps) {
  const at::NoGradGuard no_gradient;
  for (const auto& parameter : state_->model->named_parameters()) {
    parameter->copy_(from_arrays(arrays, parameter.key(), *parameter));
    if (steps == 0) continue;
    auto adam = std::make_unique<torch::optim::AdamParamState>();
    adam->step(static_cast<int64_t>(steps));
    adam->exp_avg(from_arrays(arrays, "first." + parameter.key(), *parameter));
    adam->exp_avg_sq(from_arrays(arrays, "second." + parameter.key(), *parameter));
    state_->optimizer.state()[parameter->unsafeGetTensorImpl()] = std::move(adam);
  }
}

}  // namespace drover
