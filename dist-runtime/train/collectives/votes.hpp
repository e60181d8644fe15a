#pragma once

#include <ATen/core/Tensor.h>

#include <deque>

#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {

/// Lets the ranks agree on a few flags with no call of their own: each flag is a float that is
/// summed with the gradients. A GPU's sums are read some steps late, so the host does not wait.
class Votes {
 public:
  static constexpr int64_t flag_count = 3;

  /// `sums` has a float for each flag, and is zeroed before each step.
  Votes(at::Tensor sums, Gpu* gpu);

  /// Before the sums begin.
  void cast(uint8_t flags);
  /// After they are queued: the flags that any rank cast in this step, or on a GPU in the step
  /// Group::steps_ahead before.
  uint8_t count();

 private:
  struct Copy {
    at::Tensor sums;
    std::shared_ptr<data::Event> done;
  };

  at::Tensor sums_;
  Gpu* gpu_;
  std::deque<Copy> copies_;
};

}  // namespace drover::train
