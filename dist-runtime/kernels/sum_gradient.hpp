#pragma once

#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::kernels {

/// The gradient of RowKernels::sum() over all of its `targets`, for some rows of its matrix. `out`
/// starts at the first of them. Each row is written once, and its terms are added in the targets'
/// order, so threads may share out the rows in any way.
void sum_gradient(const int32_t* sources, const Sums& sums, size_t targets, const float* of_sums,
                  Targets rows, size_t width, float* out, const RowKernels& set = row_kernels());

}  // namespace drover::kernels
