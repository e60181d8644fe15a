// drover-server: serves its host's parts and tables to the other hosts, and fills its cache.

#include <cstdio>

#include "dist-runtime/data/process/job_process.hpp"
#include "dist-runtime/data/process/program.hpp"
#include "dist-runtime/data/rpc/graph_server.hpp"
#include "dist-runtime/data/rpc/grpc_client.hpp"
#include "dist-runtime/data/rpc/mailboxes.hpp"
#include "dist-runtime/data/sampling/hot_nodes.hpp"

namespace drover::data {
namespace {

/// The nodes from which the batches of this host's trainers will mostly start.
std::vector<graph::NodeId> likely_seeds(JobProcess& process) {
  const RankInfo& info = process.info();
  const HostGraph& data = process.host_graph();
  const auto examples = make_examples(process.uncached_graph(), data.manifest, info.job.hosts,
                                      training_seeds(info.job.train, data.manifest));
  std::vector<graph::NodeId> seeds;
  if (info.job.train.is_command && examples->count() == 0) {
    for (uint32_t node = data.shard.nodes().begin; node < data.shard.nodes().end; ++node)
      seeds.push_back(graph::NodeId{node});
    return seeds;
  }
  const Schedule schedule(examples->count(), info.ranks(), info.job.train.batch_size);
  const graph::Share first = schedule.share(info.host().ranks.begin);
  const graph::Share last = schedule.share(info.host().ranks.end - 1);
  return examples->likely_seeds(
      {.first = first.first, .count = last.first + last.count - first.first});
}

/// Fills the cache with what the batches of this host's trainers are likeliest to need.
void fill_cache(JobProcess& process) {
  const Instant start = Clock::now();
  const RankInfo& info = process.info();
  HostGraph& data = process.host_graph();
  if (!data.cache) return;
  const GraphAccess graph = process.uncached_graph();
  const auto seeds = likely_seeds(process);
  const budget::CacheLayout& layout = data.cache_layout;
  data.cache->fill(graph,
                   choose_hot_nodes(graph, data.manifest, info.job.train, seeds,
                                    {.capacity = layout.rows, .left_out = data.shard.nodes()},
                                    process.progress()));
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
  Credentials credentials;
  JobProcess process(channel, [&](ControlChannel& /*same*/, const protocol::JobConfig& job) {
    credentials = obtain_credentials(channel, job);
    return grpc_dialer(credentials);
  });
  const RankInfo& info = process.info();
  GraphServer server(info.self.address, credentials);
  Mailboxes mailboxes(info.host().ranks);
  std::optional<RowOwners> owners;

  const auto load = [&] {
    HostGraph& data = process.host_graph();
    data.prepare(info, process.progress());
    const catalog::TrainSpec& train = info.job.train;
    const protocol::HostLayout& host = info.host();
    // The host's trainers wait while rows are updated, so their threads' cores are free.
    owners.emplace(
        RowOwner::Server{
            .shard = data.shard,
            .nodes = owned_nodes(data.shard.nodes(), host.servers, info.self.number),
            .ranks = info.ranks(),
            .progress = process.progress(),
            .threads = std::max(host.threads * host.ranks.size() / host.servers.size(), 1),
            .staged = data.staged_gradients},
        data.embedding_tables ? &*data.embedding_tables : nullptr);
    if (train.embedding_dim > 0 && !train.predicts)
      owners->add(data.shard.find(graph::embeddings_column), train.embedding_optimizer,
                  info.embeddings_disk());
    server.serve({.shard = data.shard,
                  .manifest = data.manifest,
                  .embeddings = &*owners,
                  .mailboxes = &mailboxes});
  };
  const auto connect = [&] {
    process.progress().set({.activity = protocol::Activity::loading});
    if (info.self.number == info.host().servers.begin) {
      if (auto& ids = process.host_graph().ids)
        ids->fill(process.uncached_graph(), process.progress());
      fill_cache(process);
    }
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
