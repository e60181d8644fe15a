#pragma once

#include <memory>

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// The nodes whose outputs are wanted. With neither splits nor a list, those are all nodes of the
/// target type; for links, all nodes, whatever the splits.
struct WantedNodes {
  std::vector<graph::Split> splits;
  std::optional<std::span<const graph::NodeId>> listed;

  /// Those that are on the rank's host, in ascending order.
  std::vector<graph::NodeId> on_host(const Rank& rank) const;
};

/// Runs the model for some nodes, each on its own host. All ranks construct it, and run it,
/// together.
class NodeInference {
 public:
  /// Receives some of this host's nodes, and a row of the last layer's output for each.
  using Sink = std::function<void(std::span<const graph::NodeId>, std::span<const float>)>;

  virtual ~NodeInference() = default;
  /// Returns false on all ranks if any rank was asked to stop meanwhile. For `predict`, it leaves
  /// the nodes' last hidden rows in their table.
  virtual bool run(const Sink& sink) = 0;
  /// The same after run(), while the weights have not changed.
  virtual bool run_again(const Sink& sink) { return run(sink); }
};

std::unique_ptr<NodeInference> make_inference(const Rank& rank, WantedNodes wanted);

/// Copies a row for each of the nodes, which are the host's, into the table of that name.
void write_rows(const Rank& rank, const std::string& table, std::span<const graph::NodeId> nodes,
                std::span<const float> rows);

/// Thrown when `predict` is told to stop, so that no results are made from a part of the work.
struct PredictionStopped : std::exception {};
inline void expect_finished(bool finished) {
  if (!finished) throw PredictionStopped();
}

/// Throws, naming the node, if a row of `out` is not finite. `what` is "layer 1", say.
void check_finite(const Rank& rank, std::string_view what, std::span<const graph::NodeId> nodes,
                  std::span<const float> out);

}  // namespace drover::train
