#pragma once

#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {

/// Gives each split's outputs and labels to a `Tally` of its own, which works out the metrics.
template <class Tally>
class NodeEvaluator final : public Evaluator {
 public:
  NodeEvaluator(const Rank& rank, std::span<const graph::Split> splits, std::span<const int> labels)
      : rank_(rank),
        task_(rank.train().task),
        splits_(splits),
        labels_(rank.graph.shard.find(graph::labels_column, task_.target)),
        valid_(task_, graph::Split::valid, labels),
        test_(task_, graph::Split::test, labels) {}

  void take(std::span<const graph::NodeId> nodes, std::span<const float> out) override {
    const graph::Shard& shard = rank_.graph.shard;
    for (size_t at = 0; at < nodes.size(); ++at) {
      for (const auto& [split, tally] :
           {std::pair(graph::Split::valid, &valid_), {graph::Split::test, &test_}}) {
        const auto members = shard.part_of(nodes[at]).split(split, task_.target);
        if (!is_evaluated(split, splits_) || !std::ranges::binary_search(members, nodes[at]))
          continue;
        tally->add(out.subspan(at * task_.outputs, task_.outputs), shard.row(labels_, nodes[at]));
      }
    }
  }

  bool begin_second_pass() override {
    return valid_.begin_second_pass(rank_) && test_.begin_second_pass(rank_);
  }

  std::optional<SplitMetrics> finalize() override {
    SplitMetrics found{.valid = valid_.finalize(rank_), .test = test_.finalize(rank_)};
    // Prefer the test split: validation has chosen the model, and so flatters it.
    found.warning = (found.test.empty() ? valid_ : test_).warning;
    return found;
  }

 private:
  const Rank& rank_;
  const catalog::TaskSpec& task_;
  std::span<const graph::Split> splits_;
  graph::ColumnId labels_;
  Tally valid_;
  Tally test_;
};

/// For a prediction on a graph that lacks the model's labels.
class NoEvaluator final : public Evaluator {
 public:
  void take(std::span<const graph::NodeId> /*nodes*/, std::span<const float> /*out*/) override {}
  std::optional<SplitMetrics> finalize() override { return SplitMetrics{}; }
};

template <class Tally>
std::unique_ptr<Evaluator> make_node_evaluator(const Rank& rank,
                                               std::span<const graph::Split> splits) {
  const auto& predict = rank.info.job.predict;
  if (predict && !predict->own_graph && predict->labels.empty())
    return std::make_unique<NoEvaluator>();
  return std::make_unique<NodeEvaluator<Tally>>(
      rank, splits, predict ? std::span(predict->labels) : std::span<const int>());
}

/// A node's label for one of the model's outputs, or NaN. `columns` is as PredictSpec::labels.
inline float label_value(const std::byte* label, std::span<const int> columns, size_t output) {
  return reinterpret_cast<const float*>(label)[columns.empty() ? output : columns[output]];
}

}  // namespace drover::train
