#include "launcher/plan/gpus.hpp"

#include "base/format.hpp"
#include "base/text.hpp"
#include "protocol/gpu_survey.hpp"

namespace drover::launcher {
namespace {

std::optional<protocol::GpuSurvey> survey_of(const protocol::Prepared& prepared) {
  return prepared.gpu_survey ? protocol::parse_gpu_survey(prepared.gpu_survey->output)
                             : std::nullopt;
}

protocol::Problem describe_silence(const protocol::HelperResult& result) {
  if (!result.status) {
    return {.what = "its GPUs did not answer within timeouts.rendezvous",
            .advice = "see whether `nvidia-smi` hangs there too"};
  }
  const auto said = lines(trim(result.output));
  return {.what = strf("drover-trainer {} while it looked for GPUs{}{}", result.status->describe(),
                       said.empty() ? "" : ": ", said.empty() ? "" : said.back()),
          .advice = "run `drover-trainer --gpus` on the host"};
}

std::optional<protocol::Problem> describe_obstacle(const protocol::GpuSurvey& survey, int present) {
  using Obstacle = protocol::GpuSurvey::Obstacle;
  const std::string start = present > 0 ? strf("it has {}, but", counted(present, "GPU"))
                                        : "train.device is \"cuda\", but";
  switch (survey.obstacle) {
    case Obstacle::no_cuda_build:
      return protocol::Problem{.what = start + " this build of Drover has no CUDA",
                               .advice =
                                   "launch with the CUDA build (`./dev install --cuda PREFIX`), or "
                                   "set train.device = \"cpu\""};
    case Obstacle::no_driver:
      return protocol::Problem{
          .what = start + (present > 0 ? " NVIDIA's driver is not installed"
                                       : " it has no GPU and no NVIDIA driver"),
          .advice =
              "install the driver (in a container, pass the GPUs in with --gpus), or "
              "train.device = \"cpu\""};
    case Obstacle::old_driver:
      return protocol::Problem{.what = strf("{} its driver is too old: {}", start, survey.detail),
                               .advice = "a newer driver, or a build for an older CUDA"};
    case Obstacle::broken:
      return protocol::Problem{.what = strf("{} CUDA cannot start: {}", start, survey.detail),
                               .advice = "see what `nvidia-smi` says on the host"};
    case Obstacle::none:
      break;
  }
  if (!survey.failures.empty()) return std::nullopt;
  return protocol::Problem{
      .what = start + " CUDA sees no GPU",
      .advice =
          "check CUDA_VISIBLE_DEVICES and the rights to /dev/nvidia*, or train.device = \"cpu\""};
}

}  // namespace

int gpus_of(const protocol::Prepared& prepared) {
  const auto survey = survey_of(prepared);
  return survey && !survey->failures.empty() ? static_cast<int>(survey->failures.size())
                                             : prepared.gpus;
}

int gpu_of_rank(const Plan& plan, size_t host, int rank) {
  return plan.config().access.traits().one_machine ? rank : rank - plan.hosts[host].ranks.begin;
}

std::optional<protocol::Problem> check_gpus(const Plan& plan, size_t host,
                                            const protocol::Prepared& prepared) {
  if (prepared.gpus > 0 && prepared.lacks_runtime()) return std::nullopt;
  if (!prepared.gpu_survey) {
    return protocol::Problem{.what = plan.config().train.device == catalog::DeviceChoice::cuda
                                         ? "train.device is \"cuda\", but it has no GPU"
                                         : "it has no GPU, and other hosts have",
                             .advice = "leave the host out, or train.device = \"cpu\""};
  }
  const auto survey = survey_of(prepared);
  if (!survey) return describe_silence(*prepared.gpu_survey);
  if (auto problem = describe_obstacle(*survey, prepared.gpus)) return problem;

  const Range ranks = plan.hosts[host].ranks;
  for (int rank = ranks.begin; rank < ranks.end; ++rank) {
    const auto gpu = static_cast<size_t>(gpu_of_rank(plan, host, rank));
    if (gpu >= survey->failures.size()) {
      return protocol::Problem{.what = strf("{} need a GPU each, and it has {}",
                                            counted(gpu_of_rank(plan, host, ranks.end), "trainer"),
                                            survey->failures.size()),
                               .advice = "fewer roles.trainers; left out, it is one for each GPU"};
    }
    if (!survey->failures[gpu].empty()) {
      return protocol::Problem{
          .what = strf("GPU {} cannot be used: {}", gpu, survey->failures[gpu]),
          .advice =
              "see what `nvidia-smi` says on the host; CUDA_VISIBLE_DEVICES under [env] "
              "can leave a GPU out"};
    }
  }
  return std::nullopt;
}

}  // namespace drover::launcher
