#include "dist-runtime/train/tasks/task.hpp"

#include <cmath>

#include "dist-runtime/train/tasks/regression/head.hpp"
#include "dist-runtime/train/tasks/regression/metrics.hpp"

namespace drover::train {

namespace {

/// The mean of `term` over the training examples' values, for each column.
template <class Term>
std::vector<double> means_of(const Rank& rank, Term term) {
  const catalog::TaskSpec& task = rank.train().task;
  std::vector<double> sums(2 * task.outputs);  // The counts come second.
  for_each_training_label(rank, [&](const std::byte* label) {
    const auto* values = reinterpret_cast<const float*>(label);
    for (size_t column = 0; column < task.outputs; ++column) {
      if (std::isnan(values[column])) continue;
      sums[column] += term(column, values[column]);
      ++sums[task.outputs + column];
    }
  });
  sum_doubles(rank.collectives, sums);
  for (size_t column = 0; column < task.outputs; ++column)
    sums[column] /= std::max(sums[task.outputs + column], 1.0);
  sums.resize(task.outputs);
  return sums;
}

class Regression final : public LearningTask {
 public:
  Regression(const catalog::TrainSpec& train, const graph::Manifest& graph)
      : head_(static_cast<int64_t>(train.task.outputs)) {
    head_.decode_edges(train, own_feature_count(train.task, graph));
  }

  Head& head() override { return head_; }

  /// Gives the head the mean and the deviation of each value over the training examples.
  void initialise(const Rank& rank) override {
    const auto exact = means_of(rank, [](size_t, double value) { return value; });
    const auto variances = means_of(
        rank, [&](size_t column, double value) { return std::pow(value - exact[column], 2); });
    std::vector<float> means(exact.size());
    std::vector<float> deviations(exact.size());
    for (size_t column = 0; column < exact.size(); ++column) {
      means[column] = static_cast<float>(exact[column]);
      const auto deviation = static_cast<float>(std::sqrt(variances[column]));
      deviations[column] = std::isnormal(deviation) ? deviation : 1;
    }
    head_.set_scale(means, deviations);
  }

  double train_metric(double mean_score) const override { return std::sqrt(mean_score); }

  std::unique_ptr<Evaluator> make_evaluator(const Rank& rank,
                                            std::span<const graph::Split> splits) const override {
    return make_value_evaluator(rank, splits);
  }

  void add_predictions(const KeptOutputs& kept, ResultTable& table) const override {
    add_output_columns(kept, [](float value) { return value; }, table);
  }

 private:
  ValueHead head_;
};

const TaskRegistration regression("regression", construct_task<Regression>);

}  // namespace

}  // namespace drover::train
