#pragma once

// From tensors to the kernels of kernels/items.hpp, and to the device that runs them.

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>

#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {

template <class Job>
void run_on_device_of(const at::Tensor& tensor, const Job& job) {
  if (tensor.is_cuda()) return run_on_gpu(job);
  items::dispatch(items::HostRunner(), job);
}

/// For a job of which no two items write to one place.
struct ThreadedRunner {
  template <class T, int N, class Job>
  void run(const Job& job, uint32_t count) const {
    at::parallel_for(0, count, 256, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item)
        job.template item<T, N>(static_cast<uint32_t>(item));
    });
  }
};

/// The tensor, made contiguous and aligned for the widest loads.
inline at::Tensor packed(const at::Tensor& tensor) {
  const at::Tensor contiguous = tensor.contiguous();
  return reinterpret_cast<uintptr_t>(contiguous.const_data_ptr()) % 16 == 0 ? contiguous
                                                                            : contiguous.clone();
}

inline const int32_t* indices(const at::Tensor& tensor) {
  return tensor.const_data_ptr<int32_t>();
}

}  // namespace drover::train
