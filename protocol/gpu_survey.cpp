#include "protocol/gpu_survey.hpp"

#include "base/text.hpp"
#include "protocol/reflection.hpp"

namespace drover::protocol {

std::string to_line(const GpuSurvey& survey) {
  return dump({{"gpus", reflect(survey)}}) + "\n";
}

std::optional<GpuSurvey> parse_gpu_survey(std::string_view output) {
  for (const std::string_view line : lines(output)) {
    const Json json = Json::parse(line, nullptr, false);
    if (!json.is_object() || !json.contains("gpus")) continue;
    GpuSurvey survey;
    read_reflected(json["gpus"], survey);
    return survey;
  }
  return std::nullopt;
}

}  // namespace drover::protocol
