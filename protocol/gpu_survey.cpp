#include "protocol/gpu_survey.hpp"

#include "base/text.hpp"
#include "protocol/json.hpp"

namespace drover {

DROVER_JSON(GpuSurvey, obstacle, detail, failures)

std::string to_line(const GpuSurvey& survey) {
  return dump({{"gpus", survey}}) + "\n";
}

std::optional<GpuSurvey> parse_gpu_survey(std::string_view output) {
  for (const std::string_view line : lines(output)) {
    const Json json = Json::parse(line, nullptr, false);
    if (json.is_object() && json.contains("gpus")) return json["gpus"].get<GpuSurvey>();
  }
  return std::nullopt;
}

}  // namespace drover
