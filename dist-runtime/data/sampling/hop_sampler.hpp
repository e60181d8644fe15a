#pragma once

#include <span>
#include <vector>

#include "dist-runtime/data/rpc/graph_access.hpp"
#include "dist-runtime/data/sampling/neighbours.hpp"

namespace drover::data {

/// Samples one hop for nodes anywhere in the graph. Each host samples its own nodes, all at once.
class HopSampler {
 public:
  explicit HopSampler(GraphAccess graph);

  /// Calls `visit` with the detail of each node, in the nodes' order. `nodes` is not read
  /// after the first call, so `visit` may move it.
  template <class Visit>
  void sample(std::span<const graph::NodeId> nodes, int fanout, Key key, const Visit& visit,
              SampleDetail detail = SampleDetail::neighbours,
              std::span<const ExcludedEdge> left_out = {}) {
    collect(nodes, {.key = key, .fanout = fanout, .detail = detail}, left_out);
    for (const uint32_t host : host_of_) {
      Lane& lane = lanes_[host];
      if (lane.cursor == lane.replies[lane.reply].size()) {
        ++lane.reply;
        lane.cursor = 0;
      }
      const uint32_t* words = lane.replies[lane.reply].data() + lane.cursor;
      lane.cursor += 1 + words[0];
      visit(std::span(words + 1, words[0]));
    }
  }

 private:
  /// One host's share of a hop.
  struct Lane {
    std::vector<graph::NodeId> nodes;
    std::vector<ExcludedEdge> left_out;  ///< By their indices in `nodes`.
    std::vector<Buffer<uint32_t>> replies;
    size_t reply = 0;
    size_t cursor = 0;
  };

  void collect(std::span<const graph::NodeId> nodes, SampleOptions options,
               std::span<const ExcludedEdge> left_out);
  void ask(size_t host, SampleOptions options);

  GraphAccess graph_;
  std::vector<uint32_t> host_of_;
  std::vector<Lane> lanes_;
};

}  // namespace drover::data
