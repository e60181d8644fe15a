#include "dist-runtime/train/tasks/classification/heads.hpp"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/ones.h>

namespace drover::train {

BatchLoss class_loss(const at::Tensor& out, const at::Tensor& classes, const at::Tensor& weights) {
  const at::Tensor right = classes.to(at::kLong);
  return {.loss = at::cross_entropy_loss(out, right, weights, at::Reduction::Sum),
          .score = out.argmax(1).eq(right).sum()};
}

BatchLoss label_loss(const at::Tensor& out, const at::Tensor& labels, const at::Tensor& weights) {
  const GivenValues given(labels);
  return {.loss = at::binary_cross_entropy_with_logits(out, given.values, given.weights, weights,
                                                       at::Reduction::Sum),
          .score = (out.gt(0).eq(given.values.gt(0.5)) * given.weights).sum()};
}

void WeightedHead::make_parameters(const AddParameter& add) {
  LabelsHead::make_parameters(add);
  if (classes_ > 0)
    weights_ = add(class_weights_parameter, at::ones({classes_})).requires_grad_(false);
}

void WeightedHead::set_weights(std::span<float> weights) {
  weights_.copy_(TensorViewer{.from = at::kCPU, .to = weights_.device()}(weights));
}

}  // namespace drover::train
