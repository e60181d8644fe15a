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

  /// What a trainer may use of its host.
  struct Resources {
    int threads;
    /// Its share of the memory through which gradients reach the host's own servers, and where that
    /// begins. What does not fit goes with the calls.
    std::span<float> staging;
    uint64_t staging_begin;
  };

  /// `owners` are all of the job's servers, in order.
  RowExchange(GraphAccess graph, graph::ColumnId column, const std::vector<Owner>& owners,
              const Dialer& dial, int rank, protocol::Progress progress, Resources resources = {});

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
  /// Calls `copy(begin, end)` for runs that make up `count` rows, on several threads.
  template <class Copy>
  void copy_in_runs(size_t count, Copy copy) const;
  /// Sends the nodes and the gradients of `call` that are at `places`.
  void send(size_t owner, PushGradients call, std::span<const uint32_t> places, bool staged);

  GraphAccess graph_;
  graph::ColumnId column_;
  graph::Column stored_;
  size_t width_;
  uint32_t rank_;
  protocol::Progress progress_;
  Resources resources_;
  size_t staged_ = 0;  ///< The floats of the staging memory that this step has used.
  RowFetcher fetcher_;
  std::unique_ptr<GraphClient> owners_;
  std::vector<uint32_t> ends_;  ///< The end of each owner's node range.
  std::vector<std::vector<uint32_t>>
      places_;  ///< By owner: where its nodes are among those pushed.
  Buffer<graph::NodeId> nodes_;
  Buffer<float> rows_;
  Buffer<const float*> found_;
  std::vector<float> zeros_;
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
