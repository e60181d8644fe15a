#include "dist-runtime/train/tasks/regression/head.hpp"

#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

namespace drover::train {

BatchLoss value_loss(const at::Tensor& out, const at::Tensor& labels, const TargetScale& scale) {
  const GivenValues given(labels);
  const at::Tensor errors =
      (out - (given.values - scale.mean) / scale.deviation * given.present).square() *
      given.weights;
  return {.loss = errors.sum(), .score = (errors.detach() * scale.deviation.square()).sum()};
}

void ValueHead::make_parameters(const AddParameter& add) {
  LabelsHead::make_parameters(add);
  // The first release's models lack these, and learned the values as they were.
  scale_ = {.mean = add("target_mean", at::zeros({outputs_})).requires_grad_(false),
            .deviation = add("target_deviation", at::ones({outputs_})).requires_grad_(false)};
}

void ValueHead::set_scale(std::span<float> means, std::span<float> deviations) {
  const TensorViewer view{.from = at::kCPU, .to = scale_.mean.device()};
  scale_.mean.copy_(view(means));
  scale_.deviation.copy_(view(deviations));
}

}  // namespace drover::train
