#pragma once

// Each works on the CPU and on a GPU, in fp32 and in bf16.

#include <ATen/core/Tensor.h>

#include "dist-runtime/kernels/random.hpp"

namespace drover {

/// One layer's sampled graph, as int32 tensors. Target t has the edges from offsets[t] up to
/// offsets[t + 1], and the targets are the first of the sources.
struct Block {
  at::Tensor offsets;
  at::Tensor sources;
};

/// [targets, 2 x width]: each target's row of `rows`, and the mean of its sources' rows. Neither
/// it nor its backward pass makes anything with a row for each edge.
at::Tensor self_and_mean(const at::Tensor& rows, const Block& block);

/// Input rows from two tables, with no gradient. A reference r >= 0 is row r of `hot`, and any
/// other is row ~r of `cold`. With a block, whose sources are references too, each row is followed
/// by the mean of its sources' rows.
at::Tensor gather(const at::Tensor& hot, const at::Tensor& cold, const at::Tensor& references,
                  const Block* block);

/// ReLU and then dropout, in place and in one pass. The key decides what is dropped.
at::Tensor relu_dropout(const at::Tensor& values, double rate, Key key);

struct DenseOptions {
  bool activated = false;  ///< By ReLU and then dropout.
  double dropout = 0;
  Key key;
  /// Lets a CPU that is faster so round the factors of fp32 rows to bf16.
  bool bf16 = false;
};

/// rows x weight + bias, and its activation, which on the CPU are one pass over the rows.
at::Tensor dense(const at::Tensor& rows, const at::Tensor& weight, const at::Tensor& bias,
                 const DenseOptions& options);

}  // namespace drover
