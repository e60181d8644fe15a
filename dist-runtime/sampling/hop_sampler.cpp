#include "dist-runtime/sampling/hop_sampler.hpp"

#include "dist-runtime/sampling/neighbours.hpp"

namespace drover {

HopSampler::HopSampler(GraphAccess graph) : graph_(graph), lanes_(graph.placement.hosts()) {}

void HopSampler::collect(std::span<const NodeId> nodes, wire::Sample head) {
  for (Lane& lane : lanes_) {
    lane.nodes.clear();
    lane.reply = lane.cursor = 0;
  }
  host_of_.clear();
  const bool cached = graph_.cache != nullptr && graph_.cache->layout().structure;
  for (const NodeId node : nodes) {
    const size_t host = cached || graph_.shard.nodes().contains(node)
                            ? graph_.host
                            : graph_.placement.host_of(node);
    host_of_.push_back(static_cast<uint32_t>(host));
    lanes_[host].nodes.push_back(node);
  }

  constexpr size_t nodes_per_call = 8192;

  for (size_t host = 0; host < lanes_.size(); ++host) {
    if (host == graph_.host) continue;
    Lane& lane = lanes_[host];
    lane.replies.resize(std::max(lane.replies.size(), lane.nodes.size() / nodes_per_call + 1));
    for (size_t first = 0; first < lane.nodes.size(); first += nodes_per_call) {
      const size_t count = std::min(nodes_per_call, lane.nodes.size() - first);
      graph_.servers.start(host, wire::Method::sample, bytes_of(head),
                           std::span(lane.nodes).subspan(first, count),
                           StoreClient::into(lane.replies[first / nodes_per_call]));
    }
  }

  Lane& own = lanes_[graph_.host];
  own.replies.resize(1);
  sample_neighbours(graph_.shard, cached ? graph_.cache : nullptr, own.nodes, head, INT32_MAX,
                    own.replies[0]);
  graph_.servers.wait();
}

}  // namespace drover
