#pragma once

#include <vector>

#include "dist-runtime/data/loaders/edges.hpp"
#include "dist-runtime/data/rpc/graph_access.hpp"

namespace drover::data {

/// Samples one relation's edges for nodes anywhere in the graph. Each host picks for its own.
class RelationSampler {
 public:
  RelationSampler(GraphAccess graph, const graph::Manifest& manifest, size_t relation,
                  std::vector<uint32_t> columns);

  /// Asks the servers, and picks for this host meanwhile. `nodes` is not read afterwards.
  void start(std::span<const graph::NodeId> nodes, Key key, int fanout, bool replace);
  /// After the client's wait(): the picks, in the order of the nodes. Valid until the next start().
  PickedEdges finish();

  std::span<const size_t> row_bytes() const { return row_bytes_; }

 private:
  /// One host's share of the nodes.
  struct Lane {
    std::vector<graph::NodeId> nodes;
    std::vector<Buffer<uint64_t>> replies;
  };

  PickedEdges merge();

  GraphAccess graph_;
  uint16_t relation_;
  std::vector<uint32_t> columns_;
  std::vector<size_t> row_bytes_;
  bool is_cached_;
  EdgePicker picker_;
  std::vector<Lane> lanes_;
  Buffer<uint32_t> host_of_;
  // The merged picks.
  Buffer<uint32_t> counts_;
  Buffer<graph::NodeId> sources_;
  Buffer<int64_t> ids_;
  std::vector<Buffer<std::byte>> rows_;
};

}  // namespace drover::data
