#pragma once

// All that the rest of the runtime knows of CUDA. cuda/ implements it, and no_gpu.cpp does in a
// build without CUDA.

#include <c10/util/intrusive_ptr.h>

#include <chrono>
#include <variant>

#include "dist-runtime/data/batch/device.hpp"
#include "dist-runtime/train/kernels/edge_items.hpp"
#include "protocol/gpu_survey.hpp"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace drover::train {

class Gpu : public data::Device {
 public:
  virtual uint64_t free_memory() = 0;
  /// Pins the memory until the process ends, so that copies from it run while the host goes on.
  virtual void pin(std::span<std::byte> memory) = 0;
  /// While it is on, an operation of LibTorch's that would make the host wait for the GPU throws.
  virtual void forbid_synchronising(bool on) = 0;
};

/// Tries each GPU that this process can see.
protocol::GpuSurvey survey_gpus();
/// Opens the GPU, and selects it for the calling thread.
std::unique_ptr<Gpu> open_gpu(int index);

using KernelJob =
    std::variant<items::Gather, items::GatherBackward, items::ReluDropout,
                 items::ReluDropoutBackward, items::WeightedSums, items::WeightedSumsBackward,
                 items::SumWeightsBackward, items::Attention, items::AttentionBackward>;
/// Queues the kernel on the calling thread's GPU and stream.
void run_on_gpu(const KernelJob& job);

c10::intrusive_ptr<c10d::Backend> make_nccl_backend(const c10::intrusive_ptr<c10d::Store>& store,
                                                    int rank, int size,
                                                    std::chrono::milliseconds timeout);

}  // namespace drover::train
