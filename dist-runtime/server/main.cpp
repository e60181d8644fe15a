// drover-server: serves its host's parts and tables to the other hosts, and fills its cache.

#include <cstdio>

#include "dist-runtime/embedding/owner.hpp"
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
  const auto examples = make_examples(member, data.manifest, connections.graph());
  const Schedule schedule = make_schedule(member, *examples);
  const Share first = schedule.share(member.host().ranks.begin);
  const Share last = schedule.share(member.host().ranks.end - 1);
  const auto seeds = examples->likely_seeds(
      {.first = first.first, .count = last.first + last.count - first.first});
  const CacheLayout& layout = data.cache_layout;
  data.cache->fill(connections.graph(),
                   choose_hot_nodes(connections.graph(), member.job.train, seeds, layout.rows,
                                    progress, data.shard.nodes()));
  if (member.self.host > 0) return;
  const std::string held =
      layout.rows == 0
          ? "the other hosts' edges"
          : strf("the features of {} of the other hosts' {} nodes{}", format_count(layout.rows),
                 format_count(layout.nodes), layout.structure ? ", and all their edges" : "");
  std::fputs(strf("the cache holds {} ({}); filled in {}\n", held, format_size(layout.bytes),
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
  const TrainSpec& train = member.job.train;
  reserve(inherited::tables,
          table_bytes(train, data.shard.nodes().size()) +
              split_edges_bytes(train, data.manifest, member.host().parts),
          "the host's tables", beat);
  reserve(inherited::cache, data.cache_layout.bytes, "the host's cache", beat);
  reserve(inherited::embeddings, data.shard.nodes().size() * embedding_stride(train),
          "the host's embeddings", beat);
  data.map_tables(member);
  data.prepare_share(member, progress);

  RowOwner owner(train, data.shard,
                 owned_nodes(data.shard.nodes(), member.host().servers, member.self.number),
                 member.ranks(), member.embeddings_disk(), progress);
  server.serve({.shard = data.shard,
                .graph_id = data.manifest.id,
                .embeddings = train.embedding_dim > 0 && !train.predicts ? &owner : nullptr});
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
