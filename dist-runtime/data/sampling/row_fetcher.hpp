#pragma once

#include <span>
#include <vector>

#include "dist-runtime/data/batch/batch.hpp"
#include "dist-runtime/data/rpc/graph_access.hpp"
#include "dist-runtime/data/sampling/id_map.hpp"

namespace drover::data {

/// Finds the rows of nodes anywhere in the graph. Local and cached rows are not copied, and a
/// remote row is fetched once however often it is named.
class RowFetcher {
 public:
  explicit RowFetcher(GraphAccess graph);

  /// Runs of the nodes whose rows will only be added up. Run r is the nodes from `first` +
  /// offsets[r] up to `first` + offsets[r + 1].
  struct Runs {
    size_t first;
    std::span<const int32_t> offsets;
    std::span<const float> weights;  ///< Empty, or one for each node from `first` on.
  };
  /// A server's share of a run, added up.
  struct PartialSum {
    size_t run;
    const float* values;
  };

  /// Asks the servers. The rows are there after the client's next wait().
  ///
  /// Where it sends fewer bytes, a server adds up its share of a run. Those nodes' rows are then
  /// zeros, and their sum is among partial_sums().
  void start(graph::ColumnId column, std::span<const graph::NodeId> nodes, Runs runs = {});
  /// A row for each node of the last start(). Those of a column of another type must be cast.
  std::span<const float* const> rows() const { return rows_; }
  std::span<const PartialSum> partial_sums() const { return partial_sums_; }
  /// The traffic of the last start(), without the bytes, which the client counts.
  Traffic traffic() const {
    return {.remote_rows = remote_rows_, .cached_rows = remote_rows_ - uses_.size()};
  }

 private:
  /// A node whose row is on another host.
  struct Use {
    uint32_t row = 0;  ///< The node's index in `nodes`.
    uint32_t host = 0;
    graph::LocalId remote = 0;
    uint32_t reply = 0;  ///< The index among the host's rows.
    bool summed = false;
  };

  /// What one host is asked for.
  struct Request {
    Buffer<graph::NodeId> nodes;
    Buffer<graph::NodeId> terms;  ///< The nodes of all sums.
    Buffer<float> weights;        ///< Empty, or one for each term.
    Buffer<uint32_t> sum_lengths;
    Buffer<uint32_t> sum_runs;
    Buffer<std::byte> rows;
    Buffer<float> sums;
  };

  void find_near(graph::ColumnId column, std::span<const graph::NodeId> nodes);
  void plan_sums(std::span<const graph::NodeId> nodes, Runs runs, float sum_cost);
  /// In rows: what fetching them singly would cost.
  float cost_of(std::span<const Use> share) const;
  void ask_for_sum(std::span<const graph::NodeId> nodes, const Runs& runs, size_t run,
                   std::span<Use> share);
  void send(graph::ColumnId column, size_t host);

  GraphAccess graph_;
  IdMap remote_;
  Buffer<uint32_t> others_;  ///< The indices of the nodes that are not this host's.
  std::vector<Use> uses_;
  std::vector<uint32_t> per_remote_;  ///< By remote node: its use count, and later its reply.
  std::vector<Request> requests_;
  std::vector<std::byte> zeros_;
  Buffer<const float*> rows_;
  std::vector<PartialSum> partial_sums_;
  uint64_t remote_rows_ = 0;
};

}  // namespace drover::data
