#pragma once

#include <mutex>

#include "base/write_behind.hpp"
#include "catalog/train_spec.hpp"
#include "dist-runtime/data/rpc/calls.hpp"
#include "protocol/progress.hpp"

namespace drover::data {

/// The nodes whose embeddings a server updates: an equal share of its host's.
graph::NodeRange owned_nodes(graph::NodeRange host_nodes, Range host_servers, int server);

/// A server's side of the embeddings. It holds each rank's gradients until a step's are all there,
/// and then adds them up in the order of the ranks, and updates each row once. Any thread may call.
class RowOwner {
 public:
  /// What is the same for all of a server's tables.
  struct Server {
    graph::Shard& shard;
    graph::NodeRange nodes;
    int ranks = 1;
    protocol::Progress progress;
    int threads = 1;
    std::span<const float> staged;  ///< Where the ranks of its own host leave their gradients.
  };

  RowOwner(const Server& server, graph::ColumnId column, catalog::RowOptimizer optimizer,
           WriteBehind disk);

  /// The call that completes the step returns once the rows are updated. Throws if the piece is
  /// malformed, or does not belong to the step.
  void receive(const PushGradients& call);

 private:
  struct Piece {
    Buffer<graph::NodeId> nodes;
    Buffer<float> received;
    std::span<const float> gradients;  ///< Those, or staged ones.
  };
  struct Contribution {
    uint32_t expected = 0;
    std::map<uint32_t, Piece> pieces;
  };

  void apply();
  /// Updates the rows that are the thread's, of `threads`.
  void update(size_t thread, size_t threads);

  Server server_;
  graph::ColumnId column_;
  catalog::RowOptimizer optimizer_;
  WriteBehind disk_;
  std::mutex mutex_;
  double learning_rate_ = 0;                 ///< Rank 0's, for this step.
  uint64_t step_ = 0;                        ///< The last step that was begun.
  bool gathering_ = false;                   ///< Whether `step_` has yet to be applied.
  std::vector<Contribution> contributions_;  ///< By rank.
  size_t complete_ = 0;
};

}  // namespace drover::data
