#pragma once

// What the operators that weight each edge have in common.

#include "dist-runtime/train/operators/run_kernel.hpp"
#include "drover/operators.hpp"

namespace drover::train {

inline items::Extent per_target(const at::Tensor& offsets, int64_t width) {
  return {.rows = static_cast<uint64_t>(offsets.size(0) - 1),
          .width = static_cast<uint32_t>(width)};
}

inline void expect_edges(const Block& block) {
  TORCH_CHECK(block.offsets.defined(), "a model that promises means_only has no edges to weight");
}

}  // namespace drover::train
