#pragma once

#include "dist-runtime/train/tasks/edges/head.hpp"

namespace drover::train {

inline constexpr const char* class_weights_parameter = "class_weights";

/// Cross-entropy over the classes, each with its weight if those are defined. The score counts the
/// right answers.
BatchLoss class_loss(const at::Tensor& out, const at::Tensor& classes,
                     const at::Tensor& weights = {});
/// The mean of each given label's binary cross-entropy, in which `weights` are those of the
/// positives. The score is the share of right answers.
BatchLoss label_loss(const at::Tensor& out, const at::Tensor& labels,
                     const at::Tensor& weights = {});

/// A head whose loss may weight the classes.
class WeightedHead : public LabelsHead {
 public:
  /// Makes room for so many weights. Call it before make_parameters().
  void weight_classes(int64_t classes) { classes_ = classes; }
  void make_parameters(const AddParameter& add) final;
  void set_weights(std::span<float> weights);

 protected:
  const at::Tensor& weights() const { return weights_; }

 private:
  int64_t classes_ = 0;
  at::Tensor weights_;
};

class ClassHead final : public WeightedHead {
 public:
  BatchLoss loss(const at::Tensor& out, const data::Batch& batch,
                 const TensorViewer& view) const override {
    return class_loss(out, view(batch[data::field::classes]), weights());
  }
};

class LabelHead final : public WeightedHead {
 public:
  BatchLoss loss(const at::Tensor& out, const data::Batch& batch,
                 const TensorViewer& view) const override {
    return label_loss(out, view(batch, data::field::label_values), weights());
  }
};

}  // namespace drover::train
