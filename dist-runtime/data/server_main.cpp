// drover-server: serves its host's parts and tables to the other hosts, and fills its cache.

#include <cstdio>

#include "dist-runtime/data/embedding/owner.hpp"
#include "dist-runtime/data/process/job_process.hpp"
#include "dist-runtime/data/process/program.hpp"
#include "dist-runtime/data/rpc/graph_server.hpp"
#include "dist-runtime/data/sampling/hot_nodes.hpp"

namespace drover::data {
namespace {

/// Fills the cache with what the batches of this host's trainers are likeliest to need.
void fill_cache(JobProcess& process) {
  const Instant start = Clock::now();
  const RankInfo& info = process.info();
  HostGraph& data = process.host_graph();
  if (!data.cache) return;
  const GraphAccess graph = process.uncached_graph();
  const auto examples =
      make_examples(graph, data.manifest, info.job.hosts, training_seeds(info.job.train));
  const Schedule schedule(examples->count(), info.ranks(), info.job.train.batch_size);
  const graph::Share first = schedule.share(info.host().ranks.begin);
  const graph::Share last = schedule.share(info.host().ranks.end - 1);
  const auto seeds = examples->likely_seeds(
      {.first = first.first, .count = last.first + last.count - first.first});
  const budget::CacheLayout& layout = data.cache_layout;
  data.cache->fill(graph, choose_hot_nodes(graph, info.job.train, seeds, layout.rows,
                                           process.progress(), data.shard.nodes()));
  if (info.self.host > 0) return;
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

void serve(ControlChannel& channel) {
  JobProcess process(channel);
  const RankInfo& info = process.info();
  GraphServer server(info.self.address, info.job.secret);
  std::optional<RowOwner> owner;

  const auto load = [&] {
    HostGraph& data = process.host_graph();
    data.prepare(info, process.progress());
    const catalog::TrainSpec& train = info.job.train;
    if (train.embedding_dim > 0 && !train.predicts) {
      owner.emplace(train, data.shard,
                    owned_nodes(data.shard.nodes(), info.host().servers, info.self.number),
                    info.ranks(), info.embeddings_disk(), process.progress());
    }
    server.serve({.shard = data.shard,
                  .graph_id = data.manifest.id,
                  .embeddings = owner ? &*owner : nullptr});
  };
  const auto connect = [&] {
    process.progress().set({.activity = protocol::Activity::loading});
    if (info.self.number == info.host().servers.begin) fill_cache(process);
    process.progress().set({.activity = protocol::Activity::serving});
  };
  // A failure must not unmap what gRPC's threads are serving.
  exit_on_failure(channel, [&] {
    process.start({.address = server.endpoint(), .load = load, .connect = connect});
    exit_when_dismissed(channel);
  });
}

}  // namespace
}  // namespace drover::data

int main() {
  return drover::data::run_program(drover::data::serve);
}
