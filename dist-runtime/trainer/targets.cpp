#include "dist-runtime/trainer/targets.hpp"

#include <cmath>

#include "dist-runtime/trainer/judge.hpp"

namespace drover {
namespace {

/// Of `term` over the values that the training nodes have in each column.
template <class Term>
std::vector<double> means_of(const Rank& rank, Term term) {
  const TaskSpec& task = rank.train().task;
  std::vector<double> sums(2 * task.outputs);  // The counts come second.
  for (const Part& part : rank.graph.shard.parts()) {
    if (!rank.keeps(part)) continue;
    for (const NodeId node : part.split(Split::train, task.target)) {
      const auto* values =
          reinterpret_cast<const float*>(rank.graph.shard.row(labels_of(task.target), node));
      for (size_t column = 0; column < task.outputs; ++column) {
        if (std::isnan(values[column])) continue;
        sums[column] += term(column, values[column]);
        ++sums[task.outputs + column];
      }
    }
    rank.progress.beat();
  }
  sum_doubles(rank.group, sums);
  for (size_t column = 0; column < task.outputs; ++column)
    sums[column] /= std::max(sums[task.outputs + column], 1.0);
  sums.resize(task.outputs);
  return sums;
}

}  // namespace

void standardize_targets(const Rank& rank) {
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
  rank.learner.standardize_targets(means, deviations);
}

}  // namespace drover
