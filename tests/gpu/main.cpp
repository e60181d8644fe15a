// usage: gpu-checks [--cpu] NAME...

#include <ATen/Context.h>

#include <iostream>
#include <map>

#include "tests/gpu/checks.hpp"

namespace drover::testing {

using namespace protocol;
using namespace train;

void expect(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error("it is not so that " + what);
}

namespace {

void run(std::span<char*> names) {
  const std::map<std::string_view, void (*)(const Subject&)> checks{{"kernels", check_kernels},
                                                                    {"models", check_models},
                                                                    {"pipeline", check_pipeline},
                                                                    {"training", check_training},
                                                                    {"timings", time_kernels}};
  std::unique_ptr<Gpu> gpu;
  if (!names.empty() && names[0] == std::string_view("--cpu")) {
    names = names.subspan(1);
  } else {
    gpu = open_gpu(0);
  }
  expect(!names.empty(), "a check is named");
  at::manual_seed(1);
  for (const char* name : names) checks.at(name)({gpu.get()});
}

}  // namespace
}  // namespace drover::testing

int main(int argc, char** argv) {
  try {
    drover::testing::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
