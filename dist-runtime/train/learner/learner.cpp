#include "dist-runtime/train/learner/learner.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>
#include <torch/optim/adam.h>

#include "dist-runtime/train/collectives/gradient_buckets.hpp"
#include "dist-runtime/train/learner/head.hpp"
#include "dist-runtime/train/learner/network.hpp"
#include "dist-runtime/train/learner/tensor_pool.hpp"

namespace drover::train {
namespace {

std::vector<at::Tensor> trained(const Network& network) {
  std::vector<at::Tensor> tensors;
  for (const auto& [name, values, optional] : network.parameters()) {
    if (values.requires_grad()) tensors.push_back(values);
  }
  return tensors;
}

client::NamedArray to_array(std::string name, const at::Tensor& tensor) {
  const at::Tensor values = tensor.detach().cpu().contiguous();
  const auto* first = values.const_data_ptr<float>();
  return {.name = std::move(name),
          .shape = values.sizes().vec(),
          .values = {first, first + values.numel()}};
}

at::Tensor from_arrays(std::span<const client::NamedArray> arrays, const std::string& name,
                       const at::Tensor& like) {
  const auto found = std::ranges::find(arrays, name, &client::NamedArray::name);
  TORCH_CHECK(found != arrays.end() && like.sizes() == found->shape, "the saved model has no ",
              name, " of shape ", like.sizes());
  const at::Tensor values = at::empty(like.sizes());
  std::ranges::copy(found->values, values.data_ptr<float>());
  return values.to(like.device());
}

}  // namespace

struct Learner::State {
  State(const ModelFactory& make_model, Head& task_head, const LearnerSpec& spec, Group& ranks)
      : head(task_head),
        group(ranks),
        device(device_of(spec.gpu)),
        network(make_model, head, spec, device),
        optimizer(trained(network),
                  torch::optim::AdamOptions(spec.train.lr).weight_decay(spec.train.weight_decay)),
        buckets(trained(network), 2, spec.bucket_bytes, device, group),
        totals(at::zeros({2}, at::TensorOptions(at::kDouble).device(device))) {}

  Head& head;
  Group& group;
  at::Device device;
  Network network;
  torch::optim::Adam optimizer;
  GradientBuckets buckets;  ///< Its extras are the step's loss and score.
  at::Tensor totals;
  at::Tensor embedded;
  Partial hub;
  at::Tensor host_copy;  ///< What the last span that was returned points into.
  at::Tensor hidden_copy;

  std::span<const float> to_host(const at::Tensor& tensor) {
    host_copy = tensor.cpu().contiguous();
    return {host_copy.const_data_ptr<float>(), static_cast<size_t>(host_copy.numel())};
  }

  void embed(const data::Batch& batch, std::span<float> rows) {
    embedded = at::Tensor();
    if (rows.empty()) return;
    embedded = TensorViewer{.from = at::kCPU, .to = device}(rows)
                   .view({static_cast<int64_t>(batch.input_count()), -1})
                   .detach();
  }
};

Learner::Learner(const ModelFactory& make_model, Head& head, const LearnerSpec& spec,
                 Group& group) {
  at::set_num_threads(spec.threads);
  state_ = std::make_unique<State>(make_model, head, spec, group);
}

Learner::~Learner() = default;

data::BatchNeeds Learner::needs(size_t layer) const {
  return state_->network.needs(layer);
}

void Learner::reserve_hot_rows(int64_t count, int64_t width) {
  state_->network.reserve_hot_rows(count, width);
}

uint64_t Learner::hot_element_bytes() const {
  return at::elementSize(state_->network.precision());
}

void Learner::add_hot_rows(std::span<float> rows) {
  state_->network.add_hot_rows(rows);
}

void Learner::compute_gradient(const data::Batch& batch, Key dropout_key,
                               std::span<float> embedded) {
  state_->buckets.begin_step();
  state_->embed(batch, embedded);
  if (batch.header().examples == 0) return;
  if (!embedded.empty()) state_->embedded.requires_grad_();

  Network& network = state_->network;
  network.set_training(true);
  at::manual_seed(dropout_key.bits());
  const TensorViewer view{.from = state_->device, .to = state_->device};
  const at::Tensor out = network.forward(batch, view, state_->embedded, 0, dropout_key);
  const auto [loss, score] = state_->head.loss(state_->head.decode(out, batch, view), batch, view);
  {
    const at::NoGradGuard no_gradient;
    state_->buckets.extras()[0].copy_(loss);
    state_->buckets.extras()[1].copy_(score);
  }
  loss.div(static_cast<double>(batch.header().global_examples)).backward();
}

std::span<const float> Learner::embedding_gradient() {
  if (!state_->embedded.defined() || !state_->embedded.grad().defined()) return {};
  return state_->to_host(state_->embedded.grad());
}

void Learner::update() {
  state_->buckets.finish_step();
  // Without this, Adam's moments would keep the first step's larger blocks for good.
  if (state_->optimizer.state().empty()) release_idle_tensors();
  state_->optimizer.step();
  state_->totals.add_(state_->buckets.extras());
}

Totals Learner::take_totals() {
  state_->group.settle();
  const at::Tensor totals = state_->totals.cpu();
  const Totals taken{.loss = totals[0].item<double>(), .score = totals[1].item<double>()};
  state_->totals.zero_();
  return taken;
}

std::span<const float> Learner::infer(size_t layer, const data::Batch& batch,
                                      std::span<float> embedded) {
  const at::NoGradGuard no_gradient;
  state_->network.set_training(false);
  state_->embed(batch, embedded);
  state_->host_copy.reset();
  const Network& network = state_->network;
  return state_->to_host(
      network.in_label_units(layer, network.forward(batch, {.from = at::kCPU, .to = state_->device},
                                                    state_->embedded, layer, Key())));
}

Learner::Outputs Learner::infer_examples(const data::Batch& batch, std::span<float> embedded) {
  const at::NoGradGuard no_gradient;
  state_->network.set_training(false);
  state_->embed(batch, embedded);
  const TensorViewer view{.from = at::kCPU, .to = state_->device};
  at::Tensor hidden;
  const at::Tensor out = state_->network.forward(batch, view, state_->embedded, 0, Key(), &hidden);
  Outputs outputs;
  if (hidden.defined()) {
    outputs.hidden = state_->to_host(hidden.narrow(0, 0, out.size(0)).to(at::kFloat));
    state_->hidden_copy = state_->host_copy;
  }
  outputs.out = state_->to_host(state_->head.in_label_units(state_->head.decode(out, batch, view)));
  return outputs;
}

bool Learner::infers_in_pieces() const {
  return state_->network.takes_pieces();
}

std::span<const float> Learner::infer_piece(size_t layer, const data::Batch& batch,
                                            std::span<float> embedded, HubPiece piece) {
  const at::NoGradGuard no_gradient;
  Network& network = state_->network;
  network.set_training(false);
  state_->embed(batch, embedded);
  const at::Tensor out = network.forward_piece(batch, {.from = at::kCPU, .to = state_->device},
                                               state_->embedded, layer, piece, state_->hub);
  return piece.last ? state_->to_host(network.in_label_units(layer, out))
                    : std::span<const float>();
}

void Learner::release_memory() {
  state_->embedded.reset();
  state_->host_copy.reset();
  state_->hidden_copy.reset();
  release_idle_tensors();
}

std::vector<client::NamedArray> Learner::weights() const {
  std::vector<client::NamedArray> arrays;
  for (const auto& [name, values, optional] : state_->network.parameters())
    arrays.push_back(to_array(name, values));
  return arrays;
}

std::vector<client::NamedArray> Learner::moments() const {
  std::vector<client::NamedArray> arrays;
  for (const auto& [name, values, optional] : state_->network.parameters()) {
    const auto found = state_->optimizer.state().find(values.unsafeGetTensorImpl());
    if (found == state_->optimizer.state().end()) continue;
    const auto& adam = static_cast<const torch::optim::AdamParamState&>(*found->second);
    arrays.push_back(to_array("first." + name, adam.exp_avg()));
    arrays.push_back(to_array("second." + name, adam.exp_avg_sq()));
  }
  return arrays;
}

void Learner::load(std::span<const client::NamedArray> arrays, uint64_t steps) {
  const at::NoGradGuard no_gradient;
  for (const auto& [name, values, optional] : state_->network.parameters()) {
    if (optional && std::ranges::count(arrays, name, &client::NamedArray::name) == 0) continue;
    values.copy_(from_arrays(arrays, name, values));
    if (steps == 0 || !values.requires_grad()) continue;
    auto adam = std::make_unique<torch::optim::AdamParamState>();
    adam->step(static_cast<int64_t>(steps));
    adam->exp_avg(from_arrays(arrays, "first." + name, values));
    adam->exp_avg_sq(from_arrays(arrays, "second." + name, values));
    state_->optimizer.state()[values.unsafeGetTensorImpl()] = std::move(adam);
  }
}

}  // namespace drover::train
