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
  RowExchange(GraphAccess graph, const std::vector<Owner>& owners, std::string secret, int rank,
              protocol::Progress progress);

  /// The nodes' rows, side by side; none if the model has no embeddings. Valid until the next call.
  std::span<float> pull(std::span<const graph::NodeId> nodes);

  /// Sends every owner its share of the gradient of the last pull(), which may be empty. Once all
  /// ranks have returned from this, the step's update is in the rows.
  void push(uint64_t step, std::span<const float> gradient);

  /// The bytes of all requests and replies so far.
  uint64_t bytes() const { return bytes_; }

 private:
  void send(size_t owner, PushGradients call, std::span<const uint32_t> places,
            std::span<const float> gradient);

  GraphAccess graph_;
  graph::ColumnId column_;
  size_t width_;
  uint32_t rank_;
  protocol::Progress progress_;
  RowFetcher fetcher_;
  GraphClient owners_;
  std::vector<uint32_t> ends_;                 ///< The end of each owner's node range.
  std::vector<std::vector<uint32_t>> places_;  ///< By owner: where its nodes are in `nodes_`.
  Buffer<graph::NodeId> nodes_;
  Buffer<float> rows_;
  // Buffers for the piece that is being sent.
  Buffer<graph::NodeId> piece_nodes_;
  Buffer<float> piece_gradients_;
  uint64_t bytes_ = 0;
};

}  // namespace drover::data
