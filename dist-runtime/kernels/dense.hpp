#pragma once

// The matrix products of a layer on the CPU, whose rows are many and whose weights are small. A
// BLAS would first copy the rows, which costs as much as the product when the layer is narrow, and
// would leave bias, ReLU and dropout to passes of their own over memory. These take a few dozen
// rows at a time through all of it while they are in the cache.

#include <cstddef>
#include <string_view>
#include <vector>

#include "base/random.hpp"

namespace drover::kernels {

/// out = rows x weights + bias, and then perhaps ReLU and dropout. All are row-major.
struct DenseLayer {
  const float* rows = nullptr;
  const float* weights = nullptr;
  size_t inputs = 0;
  size_t outputs = 0;
  bool activated = false;
  Dropout dropout;
  size_t row_stride = inputs;  ///< The floats from one of `rows` to the next.
};

struct DenseGradients {
  const float* out = nullptr;  ///< The forward pass's output, which serves as its own mask.
  const float* of_out = nullptr;
  float* of_rows = nullptr;  ///< Null if it is not wanted.
  // These two are overwritten with the sum over the rows of the call.
  float* of_weights = nullptr;
  float* of_bias = nullptr;
};

/// The dense kernels for one instruction set. Each call does the rows `begin` to `end`.
struct DenseKernels {
  std::string_view instruction_set;
  bool bf16 = false;  ///< Whether the factors are rounded to bf16. Sums are always fp32.
  void (*forward)(DenseLayer layer, const float* bias, size_t begin, size_t end, float* out);
  void (*backward)(DenseLayer layer, DenseGradients gradients, size_t begin, size_t end);
};

/// The kernels for each instruction set that this CPU can run, fastest first.
std::vector<DenseKernels> supported_dense_kernels();
/// The fastest kernels that are precise enough; null on a CPU that has none.
const DenseKernels* dense_kernels(bool bf16_allowed);

}  // namespace drover::kernels
