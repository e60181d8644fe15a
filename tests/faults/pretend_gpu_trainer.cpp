// Takes drover-trainer's place, on a host that is to seem to have two GPUs. Its NCCL probe hangs
// unless all the variables named in $NEEDED are set. After the barrier it fails with $FAILURE, if
// that is set, and otherwise finishes at once.

#include <unistd.h>

#include <cstdio>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "dist-runtime/process/member.hpp"
#include "protocol/gpu_survey.hpp"

namespace drover {
namespace {

void pretend(Link& link) {
  const Member member(link);
  write_all(1, strf("GPU {}\n", member.self.gpu.value_or(-1)), "stdout");
  link.pass(Gate::started);
  link.main_progress().set({.activity = Activity::reducing_nccl_probe});
  const std::string needed = environment_variable("NEEDED").value_or("");
  for (const std::string_view name : words(needed)) {
    if (environment_variable(std::string(name).c_str()) != "1") pause();
  }
  for (const Gate gate : {Gate::probed, Gate::loaded, Gate::connected}) link.pass(gate);

  if (const auto failure = environment_variable("FAILURE"); failure && member.self.number == 1) {
    throw std::runtime_error(*failure);
  }
  link.send(Finished{});
  finish(link);
}

}  // namespace
}  // namespace drover

int main(int argc, char** /*argv*/) {
  if (argc == 1) return drover::run_program(drover::pretend);
  return std::fputs(drover::to_line({.failures = {"", ""}}).c_str(), stdout) < 0 ? 1 : 0;
}
