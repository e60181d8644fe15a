#include "dist-runtime/data/process/job_process.hpp"

namespace drover::data {

JobProcess::JobProcess(ControlChannel& channel, const MakeDialer& make_dialer)
    : channel_(channel),
      info_{.self = channel.receive<protocol::Assignment>(),
            .job = channel.receive<protocol::JobConfig>(),
            .channel = &channel},
      dialer_(make_dialer(channel, info_.job)) {}

void JobProcess::start(const StartupSteps& steps) {
  announce(steps.address);
  if (steps.probe) steps.probe();
  await_barrier(steps);
}

void JobProcess::announce(const std::string& address) {
  info_.servers = channel_.pass(protocol::Gate::started, address).servers;
}

void JobProcess::await_barrier(const StartupSteps& steps) {
  channel_.pass(protocol::Gate::probed);

  progress().set({.activity = protocol::Activity::loading});
  host_graph_ = std::make_unique<HostGraph>(info_);
  if (steps.load) steps.load();
  channel_.pass(protocol::Gate::loaded);

  host_graph_->map_shared(info_);
  if (steps.connect) steps.connect();
  channel_.pass(protocol::Gate::connected);
}

std::unique_ptr<GraphClient> JobProcess::make_client(protocol::Progress lane) const {
  // The clients are spread over each host's servers.
  const int client = info_.self.number * std::max(info_.job.samplers, 1) + info_.self.sampler;
  std::vector<Peer> peers;
  for (const protocol::HostLayout& host : info_.job.hosts) {
    const int server = host.servers.begin + client % host.servers.size();
    peers.push_back({.server = server, .endpoint = info_.servers.at(server)});
  }
  return dialer_(std::move(peers), lane);
}

GraphAccess JobProcess::uncached_graph() {
  const auto own = static_cast<size_t>(info_.self.host);
  if (!client_) {
    client_ = make_client(progress());
    std::vector<Buffer<char>> ids(info_.job.hosts.size());
    for (size_t host = 0; host < info_.job.hosts.size(); ++host) {
      if (host != own && info_.job.hosts[host].parts.size() > 0)
        client_->start(host, GetGraphId(), &ids[host]);
    }
    client_->wait();
    for (size_t host = 0; host < ids.size(); ++host) {
      if (!ids[host].empty() && !std::ranges::equal(ids[host], host_graph_->manifest.id))
        fail("a server on {} serves another graph", info_.job.host_names.at(host));
    }
  }
  return {.host = own, .book = host_graph_->book, .shard = host_graph_->shard, .servers = *client_};
}

GraphAccess JobProcess::graph() {
  GraphAccess access = uncached_graph();
  if (const std::optional<Cache>& cache = host_graph_->cache) access.cache = &*cache;
  return access;
}

void JobProcess::serve_streams(protocol::Progress lane, FailureHandler on_failure) {
  served_streams_ = std::make_unique<StreamMemory>(protocol::inherited::streams);
  const Producer producer{.manifest = host_graph_->manifest,
                          .hosts = info_.job.hosts,
                          .rank = info_.self.number,
                          .number = info_.self.sampler,
                          .count = std::max(info_.job.samplers, 1),
                          .own_page = info_.job.samplers > 0};
  stream_service_.emplace(
      *served_streams_, graph(), [this, lane] { return make_client(lane); }, producer, lane,
      std::move(on_failure));
}

}  // namespace drover::data
