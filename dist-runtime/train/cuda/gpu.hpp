#pragma once

// All that the rest of the runtime knows of CUDA. gpu.cpp implements it, and no_gpu.cpp does in a
// build without CUDA.

#include <c10/core/Device.h>
#include <c10/util/intrusive_ptr.h>

#include <chrono>
#include <variant>

#include "dist-runtime/data/batch/device.hpp"
#include "dist-runtime/train/kernels/attention_items.hpp"
#include "protocol/gpu_survey.hpp"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace drover::train {

class Gpu : public data::Device {
 public:
  virtual c10::Device device() const = 0;
  virtual uint64_t free_memory() = 0;
  /// While it is on, an operation of LibTorch's that would make the host wait for the GPU throws.
  virtual void forbid_synchronising(bool on) = 0;
  /// NCCL, among all ranks.
  virtual c10::intrusive_ptr<c10d::Backend> connect(const c10::intrusive_ptr<c10d::Store>& store,
                                                    int rank, int size,
                                                    std::chrono::milliseconds timeout) = 0;
};

/// Where a trainer computes, with a GPU or with none.
inline c10::Device device_of(const Gpu* gpu) {
  return gpu != nullptr ? gpu->device() : c10::Device(c10::kCPU);
}

/// Tries each GPU that this process can see.
protocol::GpuSurvey survey_gpus();
/// Opens the GPU, and selects it for the calling thread.
std::unique_ptr<Gpu> open_gpu(int index);

using KernelJob =
    std::variant<items::Gather, items::GatherBackward, items::ReluDropout,
                 items::ReluDropoutBackward, items::WeightedSums, items::WeightedSumsBackward,
                 items::SumWeightsBackward, items::AttentionWeights, items::AttentionSums,
                 items::AttentionScoresBackward, items::AttentionValuesBackward>;
/// Queues the kernel on the calling thread's GPU and stream.
void run_on_gpu(const KernelJob& job);

}  // namespace drover::train
