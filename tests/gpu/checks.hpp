#pragma once

// The GPU kit's checks of single parts. All but the timings also run on the CPU,
// where the GPU's kernels run item by item, so that the checks themselves are known to be sound.

#include <ATen/core/Tensor.h>

#include "dist-runtime/train/cuda/gpu.hpp"
#include "dist-runtime/train/operators/internal.hpp"

namespace drover::testing {

struct Subject {
  train::Gpu* gpu = nullptr;  ///< None: the CPU stands in.
  at::Device device() const { return device_of(gpu); }
};

/// Does the work with a GPU's kernels, also if its tensors are on the host.
template <class Work>
auto as_on_gpu(Work work) {
  train::use_cpu_kernels(false);
  auto result = work();
  train::use_cpu_kernels(true);
  return result;
}

/// Throws unless it holds.
void expect(bool condition, const std::string& what);

/// Random edges into `rows` rows: from 0 to `most` a target, or with `exact` always that many.
Block random_block(int64_t targets, int64_t rows, int64_t most, bool exact, at::Device device);

/// self_and_mean as it is written with ATen, by way of a row for each edge.
struct AtenAggregation {
  explicit AtenAggregation(const Block& block);
  at::Tensor operator()(const at::Tensor& rows) const;

  at::Tensor sources;
  at::Tensor targets;
  at::Tensor degrees;
};

void check_kernels(const Subject& subject);
void check_pipeline(const Subject& subject);
void check_models(const Subject& subject);
void check_training(const Subject& subject);
/// Prints a table.
void time_kernels(const Subject& subject);

}  // namespace drover::testing
