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

/// weighted_sums() with a GPU's kernels, on any device.
at::Tensor weighted_sums_by_columns(const at::Tensor& rows, const Block& block,
                                    const at::Tensor& weights);
/// attend() with a GPU's kernels, on any device.
at::Tensor attend_by_columns(const at::Tensor& rows, const Block& block, int64_t heads);

}  // namespace drover::train
