#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {
namespace {

[[noreturn]] void refuse() {
  throw std::runtime_error("this build of Drover has no CUDA");
}

}  // namespace

protocol::GpuSurvey survey_gpus() {
  return {.obstacle = protocol::GpuSurvey::Obstacle::no_cuda_build};
}

std::unique_ptr<Gpu> open_gpu(int /*index*/) {
  refuse();
}

void run_on_gpu(const KernelJob& /*job*/) {
  refuse();
}

c10::intrusive_ptr<c10d::Backend> make_nccl_backend(
    const c10::intrusive_ptr<c10d::Store>& /*store*/, int /*rank*/, int /*size*/,
    std::chrono::milliseconds /*timeout*/) {
  refuse();
}

}  // namespace drover::train
