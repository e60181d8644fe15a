// drover-server: serves its host's parts and tables to the other hosts, and fills its cache.

#include <cstdio>

#include "dist-runtime/process/member.hpp"
#include "dist-runtime/sampling/hot_nodes.hpp"
#include "dist-runtime/store/server.hpp"
#include "protocol/footprint.hpp"

namespace drover {
namespace {

/// With what the batches of this host's trainers are likeliest to need.
void fill_cache(const Member& member, HostData& data, const Release& started, Progress progress) {
  const Instant start = Clock::now();
  data.map_cache();
  if (!data.cache) return;
  Connections connections(member, data, started.servers, progress);
  const Schedule schedule = make_schedule(member, data.manifest);
  const Share first = schedule.share(member.host().ranks.begin);
  const Share last = schedule.share(member.host().ranks.end - 1);
  const auto examples =
      fetch_split(connections.graph(), data.manifest, member.job.hosts, Split::train,
                  {.first = first.first, .count = last.first + last.count - first.first});
  const CacheLayout& layout = data.cache_layout;
  data.cache->fill(connections.graph(),
                   choose_hot_nodes(connections.graph(), member.job.train, examples, layout.rows,
                                    progress, data.shard.nodes()));
  if (member.self.host > 0) return;
  std::fputs(
      strf("the cache holds the features of {} of the other hosts' {} nodes{} ({}); filled in {}\n",
           format_count(layout.rows), format_count(layout.nodes),
           layout.structure ? ", and all their edges" : "", format_size(layout.bytes),
           format_duration(Clock::now() - start))
          .c_str(),
      stderr);
}

void serve(Link& link) {
  const Member member(link);
  const Progress progress = link.main_progress();
  StoreServer server(member.self.address, member.job.secret);
  const Release started = link.pass(Gate::started, server.endpoint());
  link.pass(Gate::probed);

  progress.set({.activity = Activity::loading});
  HostData data(member);
  const auto beat = [&] { progress.beat(); };
  // Each of the host's servers does this, and those after the first find the pages there.
  reserve(inherited::tables, table_bytes(member.job.train, data.shard.nodes().size()),
          "the host's tables", beat);
  reserve(inherited::cache, data.cache_layout.bytes, "the host's cache", beat);
  data.map_tables(member);
  data.verify_share(member, progress);
  server.serve(data.shard, data.manifest.id);
  link.pass(Gate::loaded);

  // Guarded here, so that a failure does not unmap what gRPC's threads are serving.
  link.guard([&] {
    progress.set({.activity = Activity::loading});
    if (member.self.number == member.host().servers.begin)
      fill_cache(member, data, started, progress);
    progress.set({.activity = Activity::serving});
    link.pass(Gate::connected);
    finish(link);
  });
}

}  // namespace
}  // namespace drover

int main() {
  return drover::run_program(drover::serve);
}
