#include <cuda_runtime.h>

#include <string>

#include "dist-runtime/train/kernels/attention_items.hpp"

namespace drover::train::items {
namespace {

constexpr uint32_t block_size = 256;

template <class T, int N, class Job>
__global__ void __launch_bounds__(block_size) for_each_item(const Job job, uint32_t count) {
  const uint32_t index = blockIdx.x * block_size + threadIdx.x;
  if (index < count) job.template item<T, N>(index);
}

struct StreamRunner {
  cudaStream_t stream;

  template <class T, int N, class Job>
  void run(const Job& job, uint32_t count) const {
    for_each_item<T, N>
        <<<(count + block_size - 1) / block_size, block_size, 0, stream>>>(job, count);
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
      throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(error));
    }
  }
};

}  // namespace

template <class Job>
void launch(const Job& job, void* stream) {
  dispatch(StreamRunner{static_cast<cudaStream_t>(stream)}, job);
}

template void launch(const Gather&, void*);
template void launch(const GatherBackward&, void*);
template void launch(const ReluDropout&, void*);
template void launch(const ReluDropoutBackward&, void*);
template void launch(const WeightedSums&, void*);
template void launch(const WeightedSumsBackward&, void*);
template void launch(const SumWeightsBackward&, void*);
template void launch(const AttentionWeights&, void*);
template void launch(const AttentionSums&, void*);
template void launch(const AttentionScoresBackward&, void*);
template void launch(const AttentionValuesBackward&, void*);

}  // namespace drover::train::items
