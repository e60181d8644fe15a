#pragma once

#include <string_view>
#include <vector>

#include "base/random.hpp"

namespace drover::kernels {

/// A layer norm, followed by ReLU and dropout.
struct NormLayer {
  const float* rows = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;
  size_t width = 0;
  Dropout dropout;
};

struct NormGradients {
  const float* out = nullptr;  ///< The forward pass's output, which serves as its own mask.
  const float* of_out = nullptr;
  float* of_rows = nullptr;
  // These two are overwritten with the sum over the rows of the call.
  float* of_scale = nullptr;
  float* of_shift = nullptr;
};

/// ReLU and dropout on the CPU, compiled for one instruction set. All sets give the same bits.
struct ActivationKernels {
  std::string_view instruction_set;
  /// Elements `begin` to `end`, in place.
  void (*relu_dropout)(float* values, size_t begin, size_t end, Dropout dropout);
  void (*relu_dropout_backward)(const float* out, const float* out_gradient, size_t begin,
                                size_t end, float scale, float* gradient);
  /// Dropout alone, which is its own gradient.
  void (*dropout)(const float* values, size_t begin, size_t end, Dropout dropout, float* out);
  /// Rows `begin` to `end`.
  void (*norm)(NormLayer layer, size_t begin, size_t end, float* out);
  void (*norm_backward)(NormLayer layer, NormGradients gradients, size_t begin, size_t end);
};

/// The kernels for each instruction set that this CPU can run, fastest first.
std::vector<ActivationKernels> supported_activation_kernels();
const ActivationKernels& activation_kernels();

}  // namespace drover::kernels
