#include "dist-runtime/train/tasks/task.hpp"

#include <bit>
#include <cmath>

#include "base/text.hpp"
#include "dist-runtime/train/tasks/node_classification/heads.hpp"
#include "dist-runtime/train/tasks/node_classification/metrics.hpp"

namespace drover::train {

namespace {

template <class OwnHead>
class Classification : public LearningTask {
 public:
  Classification(const catalog::TaskSpec& /*task*/, const graph::Manifest& /*graph*/) {}

  Head& head() override { return head_; }

  std::unique_ptr<Evaluator> make_evaluator(const Rank& rank,
                                            std::span<const graph::Split> splits) const override {
    return make_class_evaluator(rank, splits);
  }

 private:
  OwnHead head_;
};

/// A node's row of the output table has its class, that class's probability, and perhaps all
/// scores.
class MultiClass final : public Classification<ClassHead> {
 public:
  using Classification::Classification;

  void keep(std::span<const float> out, std::span<float> row) const override {
    const auto best = std::ranges::max_element(out);
    double sum = 0;
    for (const float score : out) sum += std::exp(score - *best);
    row[0] = std::bit_cast<float>(static_cast<int32_t>(best - out.begin()));
    row[1] = static_cast<float>(1 / sum);
    std::ranges::copy(out.first(row.size() - 2), row.begin() + 2);
  }

  void add_predictions(const KeptOutputs& kept, ResultTable& table) const override {
    const auto chosen = [kept](graph::NodeId node) {
      return std::bit_cast<int32_t>(kept.row(node)[0]);
    };
    const auto label = [kept, chosen](graph::NodeId node, const std::string&) {
      return kept.names.empty() ? std::to_string(chosen(node)) : kept.names[chosen(node)];
    };
    table.texts.push_back(measured({.name = "prediction",
                                    .file = "predictions",
                                    .value = label,
                                    .integers = are_integers(kept.names)},
                                   kept.names));
    table.numbers.push_back({{"probability"},
                             "probabilities",
                             [kept](graph::NodeId node) { return std::vector{kept.row(node)[1]}; },
                             false});
    if (kept.outputs > protocol::most_probabilities) return;

    const auto probabilities = [kept, chosen](graph::NodeId node) {
      const auto scores = kept.row(node).subspan(2);
      const float best = scores[chosen(node)];
      const float its_probability = kept.row(node)[1];
      std::vector<float> row(scores.begin(), scores.end());
      for (float& value : row) value = its_probability * std::exp(value - best);
      return row;
    };
    table.numbers.push_back(
        {prefixed("probability_", kept.outputs, kept.names), "class_probabilities", probabilities});
  }
};

class MultiLabel final : public Classification<LabelHead> {
 public:
  using Classification::Classification;

  void add_predictions(const KeptOutputs& kept, ResultTable& table) const override {
    add_output_columns(kept, [](float score) { return 1 / (1 + std::exp(-score)); }, table);
  }
};

const TaskRegistration multi_class("multi-class", construct_task<MultiClass>);
const TaskRegistration multi_label("multi-label", construct_task<MultiLabel>);

}  // namespace

}  // namespace drover::train
