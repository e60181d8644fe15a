#pragma once

#include "dist-runtime/data/sampling/row_fetcher.hpp"

namespace drover::data {

/// A trainer's side of the embeddings. It reads them itself, when it begins a step, so nothing that
/// samplers have prefetched can be stale.
class RowExchange {
 public:
  struct Owner {
    Peer peer;
    graph::NodeRange nodes;
  };

  /// `owners` are all of the job's servers, in order.
  RowExchange(GraphAccess graph, graph::ColumnId column, const std::vector<Owner>& owners,
              const Dialer& dial, int rank, protocol::Progress progress);

  /// The nodes' rows, side by side; none if the model has no embeddings. A node of a type that has
  /// none gets zeros. Valid until the next call.
  std::span<float> pull(std::span<const graph::NodeId> nodes);

  /// Sends every owner its share of the nodes' gradient, which may be empty. Once all
  /// ranks have returned from this, the step's update is in the rows.
  void push(uint64_t step, double learning_rate, std::span<const graph::NodeId> nodes,
            std::span<const float> gradient);
  /// The nodes of the last pull().
  std::span<const graph::NodeId> pulled() const { return nodes_; }

  /// The bytes of all requests and replies so far.
  uint64_t bytes() const { return bytes_; }

 private:
  bool has_row(graph::NodeId node) const {
    return stored_.node_types.empty() || stored_.covers(graph_.book.type_of(node));
  }
  void pull_some_types();
  /// Sends the nodes and the gradients of `call` that are at `places`.
  void send(size_t owner, PushGradients call, std::span<const uint32_t> places);

  GraphAccess graph_;
  graph::ColumnId column_;
  graph::Column stored_;
  size_t width_;
  uint32_t rank_;
  protocol::Progress progress_;
  RowFetcher fetcher_;
  std::unique_ptr<GraphClient> owners_;
  std::vector<uint32_t> ends_;  ///< The end of each owner's node range.
  std::vector<std::vector<uint32_t>>
      places_;  ///< By owner: where its nodes are among those pushed.
  Buffer<graph::NodeId> nodes_;
  Buffer<float> rows_;
  // Buffers for the piece that is being sent.
  Buffer<graph::NodeId> piece_nodes_;
  Buffer<float> piece_gradients_;
  uint64_t bytes_ = 0;
};

/// `endpoints` are by server.
std::vector<RowExchange::Owner> list_owners(std::span<const protocol::HostLayout> hosts,
                                            const graph::Manifest& graph,
                                            std::span<const std::string> endpoints);

}  // namespace drover::data
