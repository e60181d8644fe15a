#pragma once

#include "dist-runtime/train/rank.hpp"
#include "dist-runtime/train/results/prediction_formats.hpp"

namespace drover::train {

/// The outputs for some examples, in a rank's memory.
struct ListedOutputs {
  std::vector<float> kept;    ///< A row for each, as LearningTask::keep() writes it.
  std::vector<float> hidden;  ///< The last hidden layer's rows, if the model has one.

  /// Adds the last layer's rows.
  void keep(const Rank& rank, std::span<const float> out);
};

/// Runs the model for `own`, which are this rank's share of `all`, at a cost that follows their
/// neighbourhoods. `times` may be empty. All ranks call it together.
ListedOutputs infer_listed(const Rank& rank, std::span<const graph::NodeId> all,
                           std::span<const graph::NodeId> own, std::span<const graph::Time> times);

/// Adds the task's predictions to a table that has the examples' keys.
void add_listed_predictions(const Rank& rank, std::vector<float> kept, ResultTable& table);

/// The tables of `predict --ids`, with the rank's share of the rows.
std::vector<ResultTable> predict_listed_nodes(const Rank& rank, const protocol::PredictSpec& spec);

}  // namespace drover::train
