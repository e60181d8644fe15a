// drover-server: serves its host's parts and tables to the other hosts.

#include "dist-runtime/process/member.hpp"
#include "dist-runtime/store/server.hpp"
#include "protocol/footprint.hpp"

namespace drover {
namespace {

void serve(Link& link) {
  const Member member(link);
  const Progress progress = link.main_progress();
  StoreServer server(member.self.address, member.job.secret);
  link.pass(Gate::started, server.endpoint());
  link.pass(Gate::probed);

  progress.set({.activity = Activity::loading});
  HostData data(member);
  // Each of the host's servers does this, and those after the first find the pages there.
  reserve(inherited::tables, table_bytes(member.job.train, data.shard.nodes().size()),
          "the host's tables");
  data.map_tables(member);
  data.verify_share(member, progress);
  server.serve(data.shard, data.manifest.id);
  link.pass(Gate::loaded);

  progress.set({.activity = Activity::serving});
  link.pass(Gate::connected);
  finish(link);
}

}  // namespace
}  // namespace drover

int main() {
  return drover::run_program(drover::serve);
}
