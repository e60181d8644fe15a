#pragma once

#include "dist-runtime/train/registry.hpp"
#include "dist-runtime/train/results/prediction_formats.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {

/// What a task makes the columns of its predictions from.
struct KeptOutputs {
  size_t outputs = 0;
  std::vector<std::string> names;  ///< The classes' or values' names; empty if they have none.
  std::function<std::span<const float>(ResultRow)> row;  ///< As LearningTask::keep() wrote it.
};

/// All that the trainer does differently from task to task. Each has a folder here, and a row in
/// catalog/tasks.cpp for each of its objectives.
class LearningTask {
 public:
  virtual ~LearningTask() = default;

  virtual Head& head() = 0;
  /// Called on all ranks before the first step of a job that begins afresh.
  virtual void initialise(const Rank& /*rank*/) {}
  /// The task's `train_metric`, from the mean of the batches' scores.
  virtual double train_metric(double mean_score) const { return mean_score; }
  virtual std::unique_ptr<Evaluator> make_evaluator(const Rank& rank,
                                                    std::span<const graph::Split> splits) const = 0;

  /// For `predict`: writes what is kept of an example's output.
  virtual void keep(std::span<const float> out, std::span<float> row) const {
    std::ranges::copy(out, row.begin());
  }
  /// Adds the predictions to a table that has the examples' ids.
  virtual void add_predictions(const KeptOutputs& /*kept*/, ResultTable& /*table*/) const {}
  /// For a request that only this task understands: the rank's share of the rows. All ranks call it
  /// together.
  virtual std::optional<ResultTable> answer(const Rank& /*rank*/,
                                            const protocol::PredictSpec& /*spec*/) const {
    return std::nullopt;
  }
};

using TaskRegistration =
    Registration<std::unique_ptr<LearningTask>(const catalog::TrainSpec&, const graph::Manifest&)>;

template <class Kind>
std::unique_ptr<LearningTask> construct_task(const catalog::TrainSpec& train,
                                             const graph::Manifest& graph) {
  return std::make_unique<Kind>(train, graph);
}

inline std::unique_ptr<LearningTask> make_task(const catalog::TrainSpec& train,
                                               const graph::Manifest& graph) {
  return TaskRegistration::find(train.task.objective)(train, graph);
}

/// The names in the model's card, for KeptOutputs.
std::vector<std::string> read_class_names(const Rank& rank);

/// How many features of its own an example of an edge task has.
size_t own_feature_count(const catalog::TaskSpec& task, const graph::Manifest& graph);

/// Calls `visit` with the stored label of each of the rank's share of the training examples.
void for_each_training_label(const Rank& rank, const std::function<void(const std::byte*)>& visit);

/// Adds a column for each output, which holds `value` applied to that output.
void add_output_columns(const KeptOutputs& kept, float (*value)(float), ResultTable& table);

}  // namespace drover::train
