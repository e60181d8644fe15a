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

}  // namespace drover::train
