#include <ATen/Context.h>

#include <iostream>

#include "tests/gpu/checks.hpp"

namespace drover::testing {

using namespace protocol;
using namespace train;

void expect(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("it is not so that " + what);
}

namespace {

int run(bool on_cpu) {
  std::unique_ptr<Gpu> gpu;
  if (!on_cpu) {
    const GpuSurvey survey = survey_gpus();
    if (survey.failures.empty() || !survey.failures[0].empty()) {
      std::cerr << "there is no GPU that works here "
                << (survey.failures.empty() ? survey.detail : survey.failures[0]) << '\n';
      return 2;
    }
    gpu = open_gpu(0);
  }
  const Subject subject{gpu.get()};
  at::manual_seed(1);
  int failures = 0;
  for (const auto& [name, check] :
       {std::pair("kernels against the CPU reference", &check_kernels),
        {"each model and objective against the CPU", &check_models},
        {"the pipeline under stress", &check_pipeline},
        {"a one-rank group, and a short training run", &check_training}}) {
    try {
      check(subject);
      std::cout << "passed: " << name << '\n' << std::flush;
    } catch (const std::exception& error) {
      std::cout << "FAILED: " << name << ": " << error.what() << '\n' << std::flush;
      ++failures;
      if (gpu) gpu->forbid_synchronising(false);
    }
  }
  if (gpu) time_kernels(subject);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace drover::testing

int main(int argc, char** argv) {
  try {
    return drover::testing::run(argc > 1 && std::string_view(argv[1]) == "--cpu");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
