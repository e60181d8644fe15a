#pragma once

#include "dist-runtime/train/inference/inference.hpp"

namespace drover::train {

/// Works out the task's metrics on some splits. All ranks construct it, and evaluate, together.
class Evaluation {
 public:
  /// With no splits, all examples go through the model, and the valid and test splits are scored.
  Evaluation(const Rank& rank, std::vector<graph::Split> splits)
      : rank_(rank), splits_(std::move(splits)) {}

  /// `sink` gets the nodes' outputs too. Returns none on all ranks if any rank was asked to stop
  /// meanwhile.
  std::optional<catalog::Score> evaluate(const NodeInference::Sink& sink = {});

 private:
  NodeInference& inference();

  const Rank& rank_;
  std::vector<graph::Split> splits_;
  std::unique_ptr<NodeInference> inference_;
};

/// Evaluates the split that `predict` is asked for. Throws if the job is stopped meanwhile.
catalog::Score evaluate_prediction(const Rank& rank, const protocol::PredictSpec& spec,
                                   const NodeInference::Sink& sink = {});

}  // namespace drover::train
