#pragma once

#include "dist-runtime/train/inference/sampled.hpp"
#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {

/// Gives each split's outputs and labels to a `Tally` of its own, which works out the metrics.
template <class Tally>
class LabelEvaluator final : public Evaluator {
 public:
  LabelEvaluator(const Rank& rank, std::span<const graph::Split> splits,
                 std::span<const int> labels)
      : rank_(rank),
        task_(rank.train().task),
        splits_(splits),
        valid_(rank.train(), graph::Split::valid, labels),
        test_(rank.train(), graph::Split::test, labels) {}

  bool takes_nodes() const override { return !task_.of_edges; }

  void take(std::span<const graph::NodeId> nodes, std::span<const float> out) override {
    const graph::Shard& shard = rank_.graph.shard;
    const graph::ColumnId labels = shard.find(graph::labels_column, task_.target);
    for (const auto& [split, tally] : tallies()) {
      for (size_t at = 0; at < nodes.size(); ++at) {
        if (std::ranges::binary_search(shard.part_of(nodes[at]).split(split, task_.target),
                                       nodes[at]))
          tally->add(out.subspan(at * task_.outputs, task_.outputs), shard.row(labels, nodes[at]));
      }
    }
  }

  bool begin_second_pass() override {
    return valid_.begin_second_pass(rank_) && test_.begin_second_pass(rank_);
  }

  std::optional<SplitMetrics> finalize() override {
    if (task_.of_edges && (!take_edges() || (begin_second_pass() && !take_edges())))
      return std::nullopt;
    SplitMetrics found{.valid = valid_.finalize(rank_), .test = test_.finalize(rank_)};
    // Prefer the test split: validation has chosen the model, and so flatters it.
    found.warning = (found.test.empty() ? valid_ : test_).warning;
    return found;
  }

 private:
  std::vector<std::pair<graph::Split, Tally*>> tallies() {
    std::vector<std::pair<graph::Split, Tally*>> all;
    if (is_evaluated(graph::Split::valid, splits_)) all.emplace_back(graph::Split::valid, &valid_);
    if (is_evaluated(graph::Split::test, splits_)) all.emplace_back(graph::Split::test, &test_);
    return all;
  }

  /// False on all ranks if any was asked to stop meanwhile.
  bool take_edges() {
    ExampleRunner runner(rank_);
    bool going = true;
    for (const auto& [split, tally] : tallies()) {
      const data::EdgeTable table(rank_.graph, task_.relation.value_or(0), split);
      table.for_each(rank_.share_of(table.count()), [&](const data::EdgeRows& rows) {
        const size_t bytes = rows.labels.size() / rows.size();
        const auto count = [&](graph::Share run, Learner::Outputs outputs) {
          for (size_t at = 0; at < run.count; ++at) {
            tally->add(outputs.out.subspan(at * task_.outputs, task_.outputs),
                       &rows.labels.at((run.first + at) * bytes));
          }
        };
        going = going && runner.run_edges(rows, count);
        return going;
      });
    }
    return rank_.all_say(going);
  }

  const Rank& rank_;
  const catalog::TaskSpec& task_;
  std::span<const graph::Split> splits_;
  Tally valid_;
  Tally test_;
};

/// For a prediction on a graph that lacks the model's labels.
class NoEvaluator final : public Evaluator {
 public:
  bool takes_nodes() const override { return false; }
  std::optional<SplitMetrics> finalize() override { return SplitMetrics{}; }
};

template <class Tally>
std::unique_ptr<Evaluator> make_label_evaluator(const Rank& rank,
                                                std::span<const graph::Split> splits) {
  const auto& predict = rank.info.job.predict;
  if (rank.predicts_on_another_graph() && predict && predict->labels.empty())
    return std::make_unique<NoEvaluator>();
  return std::make_unique<LabelEvaluator<Tally>>(
      rank, splits, predict ? std::span(predict->labels) : std::span<const int>());
}

/// An example's label for one of the model's outputs, or NaN. `columns` is as PredictSpec::labels.
inline float label_value(const std::byte* label, std::span<const int> columns, size_t output) {
  return reinterpret_cast<const float*>(label)[columns.empty() ? output : columns[output]];
}

}  // namespace drover::train
