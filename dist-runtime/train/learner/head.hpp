#pragma once

#include <ATen/TensorOperators.h>

#include <functional>

#include "dist-runtime/train/learner/viewer.hpp"

namespace drover::train {

/// Sums over a batch's examples.
struct BatchLoss {
  at::Tensor loss;
  at::Tensor score;  ///< What the task's `train_metric` is the mean of.
};

/// What a task puts after a model's last layer: the loss, and any parameters of its own.
class Head {
 public:
  /// Registers the values as a parameter on the model's device, and returns the parameter.
  using AddParameter = std::function<at::Tensor(std::string name, const at::Tensor& values)>;

  virtual ~Head() = default;

  /// A parameter that is not trained keeps its first values if a saved model lacks it.
  virtual void make_parameters(const AddParameter& /*add*/) {}
  /// From the model's row for each seed, one for each example.
  virtual at::Tensor decode(const at::Tensor& out, const data::Batch& /*batch*/,
                            const TensorViewer& /*view*/) const {
    return out;
  }
  virtual BatchLoss loss(const at::Tensor& out, const data::Batch& batch,
                         const TensorViewer& view) const = 0;
  /// The last layer's output, in the labels' units.
  virtual at::Tensor in_label_units(const at::Tensor& out) const { return out; }
};

/// Labels of floats, in which a NaN is one that was not given.
struct GivenValues {
  explicit GivenValues(const at::Tensor& labels)
      : values(labels.nan_to_num(0)),
        present(labels.eq(labels).to(at::kFloat)),
        weights(present / present.sum(1, true).clamp_min(1)) {}

  at::Tensor values;
  at::Tensor present;
  at::Tensor weights;  ///< These add up to 1 over each example's given values.
};

}  // namespace drover::train
