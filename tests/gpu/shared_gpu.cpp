// Lets two ranks share the first GPU, so that a machine with only one can test NCCL between ranks.
// It wraps a copy of cuda/gpu.cpp whose functions are renamed.

#include "dist-runtime/train/cuda/gpu.hpp"

namespace drover::train {

protocol::GpuSurvey survey_real_gpus();
std::unique_ptr<Gpu> open_real_gpu(int index);

protocol::GpuSurvey survey_gpus() {
  protocol::GpuSurvey survey = survey_real_gpus();
  if (survey.failures.size() == 1) survey.failures.push_back(survey.failures[0]);
  return survey;
}

std::unique_ptr<Gpu> open_gpu(int /*index*/) {
  return open_real_gpu(0);
}

}  // namespace drover::train
