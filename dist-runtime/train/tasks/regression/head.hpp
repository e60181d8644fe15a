#pragma once

#include "dist-runtime/train/tasks/edges/head.hpp"

namespace drover::train {

/// The model computes (value - mean) / deviation.
struct TargetScale {
  at::Tensor mean;
  at::Tensor deviation;
};

/// The mean squared error of the given values, standardised. The score is the same error in the
/// labels' units.
BatchLoss value_loss(const at::Tensor& out, const at::Tensor& labels, const TargetScale& scale);

class ValueHead final : public LabelsHead {
 public:
  explicit ValueHead(int64_t outputs) : outputs_(outputs) {}

  void make_parameters(const AddParameter& add) override;
  void set_scale(std::span<float> means, std::span<float> deviations);

  BatchLoss loss(const at::Tensor& out, const data::Batch& batch,
                 const TensorViewer& view) const override {
    return value_loss(out, view(batch, data::field::label_values), scale_);
  }
  at::Tensor in_label_units(const at::Tensor& out) const override {
    return scale_.mean.addcmul(out, scale_.deviation);
  }

 private:
  int64_t outputs_;
  TargetScale scale_;
};

}  // namespace drover::train
