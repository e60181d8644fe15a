#include "dist-runtime/train/tasks/task.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "base/text.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/train/tasks/classification/heads.hpp"
#include "dist-runtime/train/tasks/classification/metrics.hpp"

namespace drover::train {

namespace {

/// Weights under which every class has the same total, and the examples a mean of 1. For several
/// labels, the weights under which each label's positives count as much as its negatives.
std::vector<float> balanced_weights(const Rank& rank) {
  const size_t classes = rank.train().task.outputs;
  const bool one_class = catalog::task_kind(rank.train().task).picks_one_class;
  std::vector<int64_t> counts(2 * classes);  // The members, and then the others.
  for_each_training_label(rank, [&](const std::byte* label) {
    if (one_class) {
      ++counts.at(*reinterpret_cast<const int32_t*>(label));
      return;
    }
    for (size_t at = 0; at < classes; ++at) {
      const float value = reinterpret_cast<const float*>(label)[at];
      if (!std::isnan(value)) ++counts[value > 0.5 ? at : classes + at];
    }
  });
  rank.collectives.sum(counts, protocol::Activity::reducing_evaluation);
  const auto members = std::span(counts).first(classes);
  const double each = static_cast<double>(std::reduce(members.begin(), members.end())) /
                      static_cast<double>(classes - std::ranges::count(members, 0));
  std::vector<float> weights(classes, 1);
  for (size_t at = 0; at < classes; ++at) {
    const double total = one_class ? each : static_cast<double>(counts[classes + at]);
    if (members[at] > 0 && total > 0)
      weights[at] = static_cast<float>(total / static_cast<double>(members[at]));
  }
  return weights;
}

template <class OwnHead>
class Classification : public LearningTask {
 public:
  Classification(const catalog::TrainSpec& train, const graph::Manifest& graph) {
    head_.decode_edges(train, own_feature_count(train.task, graph));
    if (train.class_weights.any()) head_.weight_classes(static_cast<int64_t>(train.task.outputs));
  }

  Head& head() override { return head_; }

  void initialise(const Rank& rank) override {
    const catalog::ClassWeights& wanted = rank.train().class_weights;
    if (!wanted.any()) return;
    std::vector<float> weights(wanted.by_class.begin(), wanted.by_class.end());
    if (wanted.balanced) weights = balanced_weights(rank);
    head_.set_weights(weights);
  }

  std::unique_ptr<Evaluator> make_evaluator(const Rank& rank,
                                            std::span<const graph::Split> splits) const override {
    return make_class_evaluator(rank, splits);
  }

 private:
  OwnHead head_;
};

/// What is kept of an example is its class, that class's probability, and perhaps all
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
    const auto chosen = [kept](ResultRow at) { return std::bit_cast<int32_t>(kept.row(at)[0]); };
    const auto label = [kept, chosen](ResultRow at, const std::string&) {
      return kept.names.empty() ? std::to_string(chosen(at)) : kept.names[chosen(at)];
    };
    table.texts.push_back(measured({.name = "prediction",
                                    .file = "predictions",
                                    .value = label,
                                    .integers = are_integers(kept.names)},
                                   kept.names));
    table.numbers.push_back({{"probability"},
                             "probabilities",
                             [kept](ResultRow at) { return std::vector{kept.row(at)[1]}; },
                             false});
    if (kept.outputs > protocol::most_probabilities) return;

    const auto probabilities = [kept, chosen](ResultRow at) {
      const auto scores = kept.row(at).subspan(2);
      const float best = scores[chosen(at)];
      const float its_probability = kept.row(at)[1];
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
