#pragma once

// From tensors to the kernels of dist-runtime/kernels, and to the threads that run them.

#include <ATen/Parallel.h>

#include <atomic>

#include "dist-runtime/kernels/row_kernels.hpp"
#include "drover/operators.hpp"

namespace drover::train {

/// The CPU has kernels of its own for fp32. For the rest it runs the GPU's, item by item.
bool has_cpu_kernel(const at::Tensor& tensor);

inline const float* floats(const at::Tensor& tensor) {
  return tensor.const_data_ptr<float>();
}

/// Into how many shares the rows are cut. A few threads get several each, so that one that has to
/// make room for a sampler holds up none of the others.
inline int64_t count_shares(int64_t rows) {
  const int64_t threads = at::get_num_threads();
  const int64_t for_balance = threads == 1 ? 1 : std::clamp<int64_t>(rows / 1024, 1, 16);
  return std::max(std::clamp<int64_t>(rows / 192, 1, threads), for_balance);
}

/// Calls `body` with each share's number and rows, on whichever thread is free.
template <class Body>
void for_each_share(int64_t rows, int64_t shares, Body body) {
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, shares, 1, [&](int64_t, int64_t) {
    for (int64_t share = next++; share < shares; share = next++) {
      body(share, kernels::Targets{.begin = static_cast<size_t>(rows * share / shares),
                                   .end = static_cast<size_t>(rows * (share + 1) / shares)});
    }
  });
}

template <class Body>
void for_each_share(int64_t rows, Body body) {
  for_each_share(rows, count_shares(rows), body);
}

/// Each share has sums of its own, so that their order is fixed. This adds them up.
inline at::Tensor add_shares(const at::Tensor& sums) {
  return sums.size(0) == 1 ? sums[0] : sums.sum(0);
}

/// The block's edges, with a self-loop after each target's.
Block with_loops(const Block& block);

/// As kernels::Sums.
struct SumSpec {
  at::Tensor offsets;
  at::Tensor sources;
  int64_t count = 1;
  bool with_own = false;
};
/// Without weights, the sums are means. With [edges, count] of them, a target's sums share its
/// edges, the weights have a gradient, and there is no `with_own`.
at::Tensor sum_rows(const at::Tensor& rows, const SumSpec& spec, const at::Tensor& weights = {});

/// kernels::sum_gradient() for all of the rows.
at::Tensor gradient_of_rows(const at::Tensor& of_sums, const int32_t* sources,
                            const kernels::Sums& sums, int64_t rows);

}  // namespace drover::train
