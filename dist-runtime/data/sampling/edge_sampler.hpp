#pragma once

#include <deque>
#include <vector>

#include "dist-runtime/data/rpc/graph_access.hpp"
#include "dist-runtime/data/sampling/edge_picker.hpp"

namespace drover::data {

/// Samples edges, with their columns, for nodes anywhere in the graph. Each host picks for its own.
class EdgeSampler {
 public:
  /// `relation` and `weights` are as in EdgeOptions.
  EdgeSampler(GraphAccess graph, const graph::Manifest& manifest, uint32_t relation,
              std::vector<uint32_t> columns, uint32_t weights = edge_field::none);

  /// What one hop picks from, and how. The spans are as in SampleEdges.
  struct Hop {
    std::span<const graph::NodeId> nodes;
    std::span<const graph::Time> times;
    std::span<const ExcludedEdge> left_out;
    Key key;
    int fanout = 0;
    bool replace = false;
    bool last = false;
    bool by_weight = true;  ///< If the sampler has weights.
  };

  /// Asks the servers, and picks for this host meanwhile. The spans are not read afterwards.
  void start(const Hop& hop);
  /// After the client's wait(): the picks, in the order of the nodes. Valid until the next start().
  PickedEdges finish();

  std::span<const size_t> row_bytes() const { return row_bytes_; }

 private:
  /// One host's share of the nodes.
  struct Lane {
    std::vector<graph::NodeId> nodes;
    std::vector<graph::Time> times;
    std::vector<ExcludedEdge> left_out;  ///< By their indices in `nodes`.
    std::vector<size_t> sizes;           ///< How many nodes each reply is for.
    std::deque<Buffer<uint64_t>> replies;
  };

  void deal(const Hop& hop);
  void ask(size_t host, const EdgeOptions& options);
  PickedEdges merge();

  GraphAccess graph_;
  uint32_t relation_;
  uint32_t weights_;
  std::vector<uint32_t> columns_;
  std::vector<size_t> row_bytes_;
  bool is_cached_;
  EdgePicker picker_;
  std::vector<Lane> lanes_;
  Buffer<uint32_t> host_of_;  ///< Empty if this host picks for all nodes.
  // The merged picks.
  Buffer<uint32_t> counts_;
  Buffer<uint32_t> degrees_;
  Buffer<graph::NodeId> sources_;
  Buffer<int64_t> ids_;
  std::vector<Buffer<std::byte>> rows_;
};

}  // namespace drover::data
