#include "dist-runtime/train/tasks/node_classification/heads.hpp"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cross_entropy_loss.h>

namespace drover::train {

BatchLoss class_loss(const at::Tensor& out, const at::Tensor& classes) {
  const at::Tensor right = classes.to(at::kLong);
  return {.loss = at::cross_entropy_loss(out, right, {}, at::Reduction::Sum),
          .score = out.argmax(1).eq(right).sum()};
}

BatchLoss label_loss(const at::Tensor& out, const at::Tensor& labels) {
  const GivenValues given(labels);
  return {.loss = at::binary_cross_entropy_with_logits(out, given.values, given.weights, {},
                                                       at::Reduction::Sum),
          .score = (out.gt(0).eq(given.values.gt(0.5)) * given.weights).sum()};
}

}  // namespace drover::train
