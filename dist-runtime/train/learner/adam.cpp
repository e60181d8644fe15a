#include "dist-runtime/train/learner/adam.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace drover::train {
namespace {

constexpr double beta1 = 0.9;
constexpr double beta2 = 0.999;
constexpr double epsilon = 1e-8;

}  // namespace

Adam::Adam(std::vector<at::Tensor> parameters, Options options)
    : parameters_(std::move(parameters)), options_(options) {}

void Adam::restore(std::vector<at::Tensor> first, std::vector<at::Tensor> second, uint64_t steps) {
  first_ = std::move(first);
  second_ = std::move(second);
  steps_ = steps;
}

void Adam::step() {
  if (parameters_.empty()) return;
  const at::NoGradGuard no_gradient;
  for (const at::Tensor& parameter : std::span(parameters_).subspan(first_.size())) {
    first_.push_back(at::zeros_like(parameter));
    second_.push_back(at::zeros_like(parameter));
  }
  ++steps_;
  options_.fused ? step_fused() : step_each();
}

void Adam::step_each() const {
  const double first_bias = 1 - std::pow(beta1, steps_);
  const double second_bias = 1 - std::pow(beta2, steps_);
  for (size_t at = 0; at < parameters_.size(); ++at) {
    const at::Tensor& parameter = parameters_[at];
    const at::Tensor gradient = options_.weight_decay == 0
                                    ? parameter.grad()
                                    : parameter.grad().add(parameter, options_.weight_decay);
    first_[at].mul_(beta1).add_(gradient, 1 - beta1);
    second_[at].mul_(beta2).addcmul_(gradient, gradient, 1 - beta2);
    parameter.addcdiv_(first_[at], (second_[at].sqrt() / std::sqrt(second_bias)).add_(epsilon),
                       -options_.lr / first_bias);
  }
}

void Adam::step_fused() const {
  std::vector<at::Tensor> gradients(parameters_.size());
  std::ranges::transform(parameters_, gradients.begin(), &at::Tensor::grad);
  const std::vector steps(parameters_.size(),
                          at::full({}, static_cast<double>(steps_), gradients[0].options()));
  at::_fused_adam_(parameters_, gradients, first_, second_, {}, steps, options_.lr, beta1, beta2,
                   options_.weight_decay, epsilon, /*amsgrad=*/false, /*maximize=*/false);
}

}  // namespace drover::train
