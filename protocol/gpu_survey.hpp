#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

/// What `drover-trainer --gpus` finds on a host, during preflight.
struct GpuSurvey {
  enum class Obstacle { none, no_cuda_build, no_driver, old_driver, broken };

  Obstacle obstacle = Obstacle::none;
  std::string detail;
  /// One for each GPU within CUDA_VISIBLE_DEVICES: why it cannot be used, or nothing.
  std::vector<std::string> failures;
};

/// One line, with its "\n".
std::string to_line(const GpuSurvey& survey);
/// Libraries may have printed other lines around it.
std::optional<GpuSurvey> parse_gpu_survey(std::string_view output);

}  // namespace drover
