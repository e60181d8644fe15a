#pragma once

#include "budget/working_set.hpp"
#include "dist-runtime/data/sampling/listed_examples.hpp"
#include "dist-runtime/train/inference/batch_memory.hpp"
#include "dist-runtime/train/inference/inference.hpp"

namespace drover::train {

/// Runs the model on a sample around each example, as training does. Examples of different times
/// share no layer's output, so they cannot go layer by layer. An example's sample depends on the
/// example alone, and ranks need not run this together.
class ExampleRunner {
 public:
  /// Receives the outputs of a run of the examples.
  using Sink = std::function<void(graph::Share run, Learner::Outputs)>;

  explicit ExampleRunner(const Rank& rank);

  // These two return false if the rank was asked to stop meanwhile.
  /// When sampling is by time, sees each node from its time. Without `times`, that is its own if it
  /// is an example of a task of nodes, or else the present.
  bool run_nodes(std::span<const graph::NodeId> nodes, std::span<const graph::Time> times,
                 const Sink& sink);
  bool run_edges(const data::EdgeRows& edges, const Sink& sink);

 private:
  using Finish = std::function<void(graph::Share, const data::Batch&)>;

  /// Has the samplers make the batches, and calls `finish` with each.
  bool run(const data::ExampleList& list, const Finish& finish);
  /// For a few examples, and for those whose batch turned out too large.
  bool run_alone(const data::ExampleList& list, graph::Share all, const Finish& finish);
  Learner::Outputs infer(const data::Batch& batch) const;

  const Rank& rank_;
  budget::ExampleChunk chunk_;
  data::BatchBuilder builder_;
  Key key_;
  BatchMemory memory_;
};

class SampledInference final : public NodeInference {
 public:
  SampledInference(const Rank& rank, const WantedNodes& wanted);

  bool run(const Sink& sink) override;

 private:
  const Rank& rank_;
  std::vector<graph::NodeId> nodes_;  ///< The rank's share.
};

}  // namespace drover::train
