#include "dist-runtime/train/learner/learner.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>

#include "dist-runtime/train/collectives/gradient_buckets.hpp"
#include "dist-runtime/train/collectives/votes.hpp"
#include "dist-runtime/train/learner/adam.hpp"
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

/// While it lives, a GPU's matrix products in fp32 round their factors to TF32.
struct Tf32Scope {
  Tf32Scope() { at::globalContext().setAllowTF32CuBLAS(true); }
  Tf32Scope(const Tf32Scope&) = delete;
  Tf32Scope& operator=(const Tf32Scope&) = delete;
  ~Tf32Scope() { at::globalContext().setAllowTF32CuBLAS(false); }
};

/// The step's loss and score, which come first among the buckets' extras.
constexpr int64_t total_count = 2;

}  // namespace

struct Learner::State {
  State(const ModelFactory& make_model, Head& task_head, const LearnerSpec& spec, Group& ranks)
      : head(task_head),
        group(ranks),
        device(device_of(spec.gpu)),
        tf32(device.is_cuda() && spec.train.precision == catalog::Precision::tf32),
        network(make_model, head, spec, device),
        optimizer(trained(network), {.lr = spec.train.lr,
                                     .weight_decay = spec.train.weight_decay,
                                     .fused = spec.gpu != nullptr}),
        buckets(trained(network), total_count + Votes::flag_count, spec.bucket_bytes, device,
                group),
        votes(buckets.extras().slice(0, total_count), spec.gpu),
        totals(at::zeros({total_count}, at::TensorOptions(at::kDouble).device(device))) {}

  Head& head;
  Group& group;
  at::Device device;
  bool tf32;
  Network network;
  Adam optimizer;
  GradientBuckets buckets;
  Votes votes;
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

void Learner::push_hot_rows(int64_t count, int64_t width) {
  state_->network.push_hot_rows(count, width);
}

void Learner::pop_hot_rows() {
  state_->network.pop_hot_rows();
}

bool Learner::has_hot_rows() const {
  return state_->network.has_hot_rows();
}

uint64_t Learner::hot_element_bytes() const {
  return at::elementSize(state_->network.precision());
}

void Learner::set_hot_rows(int64_t first, std::span<float> rows) {
  state_->network.set_hot_rows(first, rows);
}

void Learner::compute_gradient(const data::Batch& batch, Key dropout_key, std::span<float> embedded,
                               uint8_t votes) {
  state_->buckets.begin_step();
  state_->votes.cast(votes);
  state_->embed(batch, embedded);
  if (batch.header().examples == 0) return;
  if (!embedded.empty()) state_->embedded.requires_grad_();

  std::optional<Tf32Scope> tf32;
  if (state_->tf32) tf32.emplace();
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

uint8_t Learner::update() {
  state_->buckets.finish_step();
  const uint8_t votes = state_->votes.count();
  // Without this, Adam's moments would keep the first step's larger blocks for good.
  if (state_->optimizer.first_moments().empty()) release_idle_tensors();
  state_->optimizer.step();
  state_->totals.add_(state_->buckets.extras().slice(0, 0, total_count));
  return votes;
}

Totals Learner::take_totals() {
  state_->group.settle();
  const at::Tensor totals = state_->totals.cpu();
  const Totals taken{.loss = totals[0].item<double>(), .score = totals[1].item<double>()};
  state_->totals.zero_();
  return taken;
}

std::span<const float> Learner::infer(size_t layer, const data::Batch& batch,
                                      std::span<float> embedded, BatchPlace place) {
  const at::NoGradGuard no_gradient;
  state_->network.set_training(false);
  state_->embed(batch, embedded);
  state_->host_copy.reset();
  const Network& network = state_->network;
  const TensorViewer view{.from = place == BatchPlace::host ? at::kCPU : state_->device,
                          .to = state_->device};
  return state_->to_host(
      network.in_label_units(layer, network.forward(batch, view, state_->embedded, layer, Key())));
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
  const Adam& adam = state_->optimizer;
  for (const auto& [name, values, optional] : state_->network.parameters()) {
    if (!values.requires_grad() || adam.first_moments().empty()) continue;
    const size_t at = arrays.size() / 2;
    arrays.push_back(to_array("first." + name, adam.first_moments()[at]));
    arrays.push_back(to_array("second." + name, adam.second_moments()[at]));
  }
  return arrays;
}

void Learner::load_weights(std::span<const client::NamedArray> arrays) {
  const at::NoGradGuard no_gradient;
  for (const auto& [name, values, optional] : state_->network.parameters()) {
    if (!optional || std::ranges::count(arrays, name, &client::NamedArray::name) > 0)
      values.copy_(from_arrays(arrays, name, values));
  }
}

void Learner::load(std::span<const client::NamedArray> arrays, uint64_t steps) {
  load_weights(arrays);
  std::vector<at::Tensor> first;
  std::vector<at::Tensor> second;
  for (const auto& [name, values, optional] : state_->network.parameters()) {
    if (optional && std::ranges::count(arrays, name, &client::NamedArray::name) == 0) continue;
    if (steps == 0 || !values.requires_grad()) continue;
    first.push_back(from_arrays(arrays, "first." + name, values));
    second.push_back(from_arrays(arrays, "second." + name, values));
  }
  state_->optimizer.restore(std::move(first), std::move(second), steps);
}

}  // namespace drover::train
