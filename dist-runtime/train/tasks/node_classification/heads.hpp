#pragma once

#include "dist-runtime/train/learner/head.hpp"

namespace drover::train {

/// Cross-entropy over the classes. The score counts the right answers.
BatchLoss class_loss(const at::Tensor& out, const at::Tensor& classes);
/// The mean of each given label's binary cross-entropy. The score is the share of right answers.
BatchLoss label_loss(const at::Tensor& out, const at::Tensor& labels);

class ClassHead final : public Head {
 public:
  BatchLoss loss(const at::Tensor& out, const data::Batch& batch,
                 const TensorViewer& view) const override {
    return class_loss(out, view(batch[data::field::classes]));
  }
};

class LabelHead final : public Head {
 public:
  BatchLoss loss(const at::Tensor& out, const data::Batch& batch,
                 const TensorViewer& view) const override {
    return label_loss(out, view(batch, data::field::label_values));
  }
};

}  // namespace drover::train
