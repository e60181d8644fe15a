#pragma once

// Operators that are not part of the public API.

#include "drover/operators.hpp"

namespace drover::train {

/// Input rows from two tables, with no gradient. A reference r >= 0 is row r of `hot`, and any
/// other is row ~r of `cold`. With a block, whose sources are references too, each row is followed
/// by the mean of its sources' rows.
at::Tensor gather(const at::Tensor& hot, const at::Tensor& cold, const at::Tensor& references,
                  const Block* block);

/// What project_and_attend() would give attend().
at::Tensor values_and_scores(const at::Tensor& rows, const at::Tensor& weight,
                             const at::Tensor& attention, bool bf16);

/// While it is off, the host computes as a GPU does, so that tests can take a GPU's branches.
void use_cpu_kernels(bool on);

}  // namespace drover::train
