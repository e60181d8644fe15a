#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover::protocol {

/// What `drover-trainer --gpus` finds on a host, during preflight.
struct GpuSurvey {
  enum class Obstacle { none, no_cuda_build, no_driver, old_driver, broken };

  Obstacle obstacle = Obstacle::none;
  std::string detail;
  /// An entry for each GPU within CUDA_VISIBLE_DEVICES: why it cannot be used, or empty.
  std::vector<std::string> failures;
};

/// One line, with its "\n".
std::string to_line(const GpuSurvey& survey);
/// Finds the survey's line in `output`, where libraries may have printed other lines.
std::optional<GpuSurvey> parse_gpu_survey(std::string_view output);

}  // namespace drover::protocol
