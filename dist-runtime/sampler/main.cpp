// drover-sampler: builds batches into its trainer's ring.

#include "dist-runtime/process/member.hpp"

namespace drover {
namespace {

void sample(Link& link) {
  const Member member(link);
  const Release started = link.pass(Gate::started);
  link.pass(Gate::probed);

  link.main_progress().set({.activity = Activity::loading});
  HostData data(member);

  link.pass(Gate::loaded);
  data.map_tables(member);

  data.map_cache();
  BatchMemory memory(member, data.manifest);
  SamplingTask task(member, data, started.servers, link.main_progress());
  link.pass(Gate::connected);

  task.run(memory);
  finish(link);
}

}  // namespace
}  // namespace drover

int main() {
  return drover::run_program(drover::sample);
}
