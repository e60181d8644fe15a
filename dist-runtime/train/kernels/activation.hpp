#pragma once

#include <string_view>
#include <vector>

#include "base/random.hpp"

namespace drover::train {

/// ReLU and dropout on the CPU, compiled for one instruction set. All sets give the same bits.
struct ActivationKernels {
  std::string_view instruction_set;
  /// Elements `begin` to `end`, in place.
  void (*relu_dropout)(float* values, size_t begin, size_t end, Dropout dropout);
  void (*relu_dropout_backward)(const float* out, const float* out_gradient, size_t begin,
                                size_t end, float scale, float* gradient);
};

/// The kernels for each instruction set that this CPU can run, fastest first.
std::vector<ActivationKernels> supported_activation_kernels();
const ActivationKernels& activation_kernels();

}  // namespace drover::train
