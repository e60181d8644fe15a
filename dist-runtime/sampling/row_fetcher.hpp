#pragma once

#include <span>
#include <vector>

#include "dist-runtime/sampling/id_map.hpp"
#include "dist-runtime/store/graph_access.hpp"

namespace drover {

/// Finds the rows of nodes anywhere in the graph. Those of this host are not copied, and another
/// host's is fetched once however often it is named.
class RowFetcher {
 public:
  explicit RowFetcher(GraphAccess graph);

  /// Asks the servers. The rows are there after the client's next wait().
  void start(ColumnId column, std::span<const NodeId> nodes);
  /// One for each node of the last start(). A row is made of 32-bit values.
  std::span<const float* const> rows() const { return rows_; }

 private:
  struct Use {
    uint32_t row;
    LocalId remote;
  };

  void request(ColumnId column);

  GraphAccess graph_;
  IdMap remote_;
  std::vector<Use> uses_;
  Buffer<uint32_t> place_;  ///< Of each remote node in `by_host_`.
  Buffer<NodeId> by_host_;
  Buffer<std::byte> fetched_;
  Buffer<const float*> rows_;
};

}  // namespace drover
