#pragma once

#include <optional>
#include <vector>

#include "dist-runtime/models/learner.hpp"
#include "dist-runtime/sampling/batch_builder.hpp"

namespace drover {

/// None for an empty split.
struct Accuracy {
  std::optional<double> valid;
  std::optional<double> test;
};

struct EvaluationSpec {
  const TrainSpec& train;
  int local_rank = 0;  ///< Among this host's trainers, who share out its nodes.
  int local_ranks = 1;
};

/// Evaluates layer by layer, so that no node's output is computed twice, and only for the nodes
/// that the valid and test splits reach. A host computes its own nodes' outputs into its tables,
/// where the next layer finds them. All ranks construct it, and evaluate, together.
class Evaluator {
 public:
  Evaluator(const EvaluationSpec& spec, GraphAccess graph, Shard& tables, Group& group,
            Progress progress);

  Accuracy evaluate(Learner& learner);

 private:
  /// Fixed for the job, so that epochs are compared on the same neighbourhoods.
  Key layer_key(size_t layer) const;
  void find_targets();
  /// Cuts a layer's targets into runs of bounded edges and rows.
  std::vector<std::span<const NodeId>> chunks(size_t layer) const;
  void score(std::span<const NodeId> nodes, std::span<const float> scores,
             std::span<int64_t, 4> counts) const;

  EvaluationSpec spec_;
  GraphAccess graph_;
  Shard& tables_;
  Group& group_;
  Progress progress_;
  /// By layer: the nodes whose output this rank computes.
  std::vector<std::vector<NodeId>> targets_;
};

}  // namespace drover
