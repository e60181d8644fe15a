// Takes drover-trainer's place, on a host that is to seem to have two GPUs. Unless all the
// variables named in $NEEDED are set, its NCCL probe hangs, or on rank 0 fails with $PROBE_ERROR.
// Rank 0's also hangs if it has to create $COLD_FILE. After the barrier it fails with $FAILURE, if
// that is set, and otherwise finishes at once.

#include <unistd.h>

#include <cstdio>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "dist-runtime/data/process/program.hpp"
#include "dist-runtime/data/process/rank_info.hpp"
#include "protocol/gpu_survey.hpp"

namespace drover {
namespace {

using namespace data;
using namespace protocol;

void imitate_trainer(ControlChannel& channel) {
  const RankInfo info{.self = channel.receive<Assignment>(), .job = channel.receive<JobConfig>()};
  write_all(1, strf("GPU {}\n", info.self.gpu.value_or(-1)), "stdout");
  channel.pass(Gate::started);
  channel.main_progress().set({.activity = Activity::reducing_nccl_probe});
  const std::string needed = environment_variable("NEEDED").value_or("");
  for (const std::string_view name : words(needed)) {
    if (environment_variable(std::string(name).c_str())) continue;
    if (const auto cause = environment_variable("PROBE_ERROR"); cause && info.self.number == 0) {
      throw std::runtime_error(
          strf("NCCL error in: NCCLUtils.cpp:93, internal error, NCCL version "
               "2.29.3\nncclInternalError: "
               "Internal check failed.\nLast error:\n{}\nException raised from create",
               *cause));
    }
    pause();
  }
  if (const auto file = environment_variable("COLD_FILE");
      file && info.self.number == 0 && !path_exists(*file)) {
    write_file(*file, "");
    pause();
  }
  for (const Gate gate : {Gate::probed, Gate::loaded, Gate::connected}) channel.pass(gate);

  if (const auto failure = environment_variable("FAILURE"); failure && info.self.number == 1) {
    throw std::runtime_error(*failure);
  }
  channel.send(Finished{});
  exit_when_dismissed(channel);
}

}  // namespace
}  // namespace drover

int main(int argc, char** /*argv*/) {
  if (argc == 1) return drover::data::run_program(drover::imitate_trainer);
  return std::fputs(drover::protocol::to_line({.failures = {"", ""}}).c_str(), stdout) < 0 ? 1 : 0;
}
