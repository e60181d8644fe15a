#pragma once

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

/// ReLU and then dropout, in place and in one pass. The key decides what is dropped.
at::Tensor relu_dropout(const at::Tensor& values, double rate, Key key);

}  // namespace drover
