#pragma once

#include <ATen/core/Tensor.h>

#include "dist-runtime/train/collectives/group.hpp"

namespace drover::train {

/// Sums the ranks' gradients while the backward pass is still going on. All gradients are views of
/// one buffer, which is cut into buckets, the last parameters first. The buckets and their order
/// are fixed from the start, so that every rank makes the same calls and each sum has one order.
class GradientBuckets {
 public:
  /// `extras` more floats travel with the first bucket. A bucket is closed once it has `bytes`.
  GradientBuckets(const std::vector<at::Tensor>& parameters, int64_t extras, size_t bytes,
                  at::Device device, Group& group);
  GradientBuckets(const GradientBuckets&) = delete;
  GradientBuckets& operator=(const GradientBuckets&) = delete;
  ~GradientBuckets();

  /// Zeroes the gradients and the extras. Fill extras() after this, and before the backward pass.
  void begin_step();
  const at::Tensor& extras() const { return extras_; }
  /// Sends the buckets that have not gone yet, which is all of them on a rank that had no examples,
  /// and makes whatever comes next wait for the sums.
  void finish_step();

 private:
  struct Bucket {
    at::Tensor values;
    size_t parameters = 0;
    size_t awaited = 0;
  };

  void note_gradient(size_t bucket);

  Group& group_;
  at::Tensor buffer_;
  at::Tensor extras_;
  std::vector<Bucket> buckets_;
  size_t sent_ = 0;
  /// Autograd keeps the nodes that add up gradients, and their hooks, only while somebody holds
  /// them.
  std::vector<std::pair<std::shared_ptr<torch::autograd::Node>, uintptr_t>> hooks_;
};

}  // namespace drover::train
