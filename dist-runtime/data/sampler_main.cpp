// drover-sampler: builds batches for the streams that its trainer opens.

#include "dist-runtime/data/process/job_process.hpp"
#include "dist-runtime/data/process/program.hpp"
namespace drover {
namespace {

void sample(ControlChannel& channel) {
  JobProcess process(channel);
  process.start({.connect = [&] { process.graph(); }});
  process.serve_streams(process.progress(), std::bind_front(exit_with, std::ref(channel)));
  exit_on_failure(channel, [&] { exit_when_dismissed(channel); });
}

}  // namespace
}  // namespace drover

int main() {
  return drover::run_program(drover::sample);
}
