#include "dist-runtime/data/sampling/hop_sampler.hpp"

#include <utility>

#include "dist-runtime/data/sampling/call_sizes.hpp"
#include "dist-runtime/data/sampling/neighbours.hpp"

namespace drover::data {

HopSampler::HopSampler(GraphAccess graph) : graph_(graph), lanes_(graph.book.hosts()) {}

void HopSampler::ask(size_t host, SampleOptions options) {
  Lane& lane = lanes_[host];
  const size_t most_calls =
      lane.nodes.size() / nodes_per_call + 2 * (lane.left_out.size() / left_out_per_call) + 2;
  lane.replies.resize(std::max(lane.replies.size(), most_calls));
  std::span<const ExcludedEdge> rest = lane.left_out;
  std::vector<ExcludedEdge> left_out;
  for (size_t first = 0, end = 0, call = 0; first < lane.nodes.size(); first = end, ++call) {
    end = take_call(first, lane.nodes.size(), rest, left_out);
    graph_.servers.start(
        host,
        SampleNeighbours{.options = options,
                         .left_out = left_out,
                         .nodes = std::span(lane.nodes).subspan(first, end - first)},
        &lane.replies.at(call));
  }
}

void HopSampler::collect(std::span<const graph::NodeId> nodes, SampleOptions options,
                         std::span<const ExcludedEdge> left_out) {
  for (Lane& lane : lanes_) {
    lane.nodes.clear();
    lane.left_out.clear();
    lane.reply = lane.cursor = 0;
  }
  host_of_.clear();
  const bool cached = graph_.cache != nullptr && graph_.cache->layout().structure;
  for (const graph::NodeId node : nodes) {
    const size_t host =
        cached || graph_.shard.nodes().contains(node) ? graph_.host : graph_.book.host_of(node);
    for (; !left_out.empty() && std::cmp_equal(left_out[0].place, host_of_.size());
         left_out = left_out.subspan(1)) {
      lanes_[host].left_out.push_back(
          {static_cast<graph::LocalId>(lanes_[host].nodes.size()), left_out[0].source});
    }
    host_of_.push_back(static_cast<uint32_t>(host));
    lanes_[host].nodes.push_back(node);
  }

  for (size_t host = 0; host < lanes_.size(); ++host) {
    if (host != graph_.host) ask(host, options);
  }
  Lane& own = lanes_[graph_.host];
  own.replies.resize(1);
  sample_neighbours(graph_.shard, cached ? graph_.cache : nullptr, own.nodes, options, INT32_MAX,
                    own.replies[0], own.left_out);
  graph_.servers.wait();
}

}  // namespace drover::data
