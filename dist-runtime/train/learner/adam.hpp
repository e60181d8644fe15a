#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace drover::train {

/// PyTorch's Adam, with its default betas and epsilon.
class Adam {
 public:
  struct Options {
    double lr = 0;
    double weight_decay = 0;
    bool fused = false;  ///< Updates all parameters in one kernel, for a GPU.
  };

  /// The parameters' gradients must stay the same tensors.
  Adam(std::vector<at::Tensor> parameters, Options options);

  void step();

  /// For each parameter; empty before the first step.
  const std::vector<at::Tensor>& first_moments() const { return first_; }
  const std::vector<at::Tensor>& second_moments() const { return second_; }
  void restore(std::vector<at::Tensor> first, std::vector<at::Tensor> second, uint64_t steps);

 private:
  void step_each() const;
  void step_fused() const;

  std::vector<at::Tensor> parameters_;
  Options options_;
  std::vector<at::Tensor> first_;
  std::vector<at::Tensor> second_;
  uint64_t steps_ = 0;
};

}  // namespace drover::train
