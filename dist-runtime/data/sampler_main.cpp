// drover-sampler: builds batches for the streams that its trainer opens.

#include "dist-runtime/data/process/job_process.hpp"
#include "dist-runtime/data/process/program.hpp"
namespace drover::data {
namespace {

void sample(ControlChannel& channel) {
  JobProcess process(channel);
  process.start({.connect = [&] { process.graph(); }});
  process.serve_streams(process.progress(), std::bind_front(exit_with, std::ref(channel)));
  exit_on_failure(channel, [&] { exit_when_dismissed(channel); });
}

}  // namespace
}  // namespace drover::data

int main() {
  return drover::data::run_program(drover::data::sample);
}
