// Accuracy, macro F1 ROC AUC and PR AUC.
#include "dist-runtime/train/tasks/classification/metrics.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "catalog/tasks.hpp"
#include "dist-runtime/train/tasks/classification/curves.hpp"
#include "dist-runtime/train/tasks/label_evaluator.hpp"

namespace drover::train {
namespace {

/// One split's outputs, as far as the metrics need them.
class ClassTally {
 public:
  ClassTally(const catalog::TrainSpec& train, graph::Split split, std::span<const int> labels)
      : task_(train.task),
        split_(split),
        labels_(labels),
        counts_(fields * task_.outputs),
        one_class_(catalog::task_kind(task_).picks_one_class),
        is_weighted_(train.class_weights.any()) {
    const catalog::MetricKind* metric = catalog::find_metric(task_.metric);
    if (metric != nullptr && metric->sorts_scores) area_.emplace(task_.outputs, one_class_);
  }

  void add(std::span<const float> out, const std::byte* label) {
    if (one_class_) {
      int32_t right = 0;
      std::memcpy(&right, label, sizeof right);
      return add_class(out, labels_.empty() ? right : labels_[right]);
    }
    for (size_t column = 0; column < out.size(); ++column) {
      const float given = label_value(label, labels_, column);
      if (!std::isnan(given)) add_label(column, out[column], given > 0.5);
    }
  }

  bool begin_second_pass(const Rank& rank) {
    if (area_) area_->share_positives(rank);
    return second_pass_ = area_.has_value();
  }

  catalog::Metrics finalize(const Rank& rank) {
    rank.collectives.sum(counts_, protocol::Activity::reducing_evaluation);
    const double all = total(answers);
    if (all == 0) return {};

    const double right =
        one_class_ ? total(hits) : all - total(said) - total(members) + 2 * total(hits);
    catalog::Metrics metrics{{"accuracy", right / all}, {"macro-f1", macro_f1()}};
    const auto area = area_ ? area_->finalize(rank) : std::nullopt;
    if (area) metrics.insert({{"roc-auc", area->roc}, {"pr-auc", area->precision}});
    if (area && area->roc < 1 && area->roc <= 0.5 + 2 * area->error) {
      warning = no_better_than("a constant", split_, "roc-auc", area->roc, 0.5);
    } else if (area && area->roc > 0.999 && all >= 1000 && rank.train().hides_future()) {
      warning = strf(
          "the {} roc-auc is {:.4f}, which is rarely earned; check that no feature is "
          "filled in only once the label is known",
          name(split_), area->roc);
    } else {
      warn_if_baseline(right / all, all, area.has_value());
    }
    return metrics;
  }

  std::string warning;

 private:
  /// What is counted of each class: the nodes that were asked, those rightly put in it, all that
  /// were put in it, and those that are in it. Where a node has one class, only its answer is
  /// asked.
  enum Field : uint8_t { answers, hits, said, members, fields };

  int64_t& count(size_t column, Field field) { return counts_[fields * column + field]; }
  double at(size_t column, Field field) const {
    return static_cast<double>(counts_[fields * column + field]);
  }
  double total(Field field) const {
    double sum = 0;
    for (size_t column = 0; column < task_.outputs; ++column) sum += at(column, field);
    return sum;
  }

  /// `right` is -1 for a class that the model does not know.
  void add_class(std::span<const float> out, int64_t right) {
    const int64_t chosen = std::ranges::max_element(out) - out.begin();
    if (!second_pass_) {
      ++count(chosen, answers);
      ++count(chosen, said);
      count(chosen, hits) += chosen == right ? 1 : 0;
      if (right >= 0) ++count(right, members);
    }
    if (!area_) return;
    // The logarithm of a probability, which itself would round to 1.
    double others = 0;
    for (int64_t column = 0; column < std::ssize(out); ++column)
      others += column == chosen ? 0 : std::exp(double{out[column]} - out[chosen]);
    const double rest = std::log1p(others);
    for (int64_t column = 0; column < std::ssize(out); ++column)
      add_score(column, double{out[column]} - out[chosen] - rest, column == right);
  }

  void add_label(size_t column, float score, bool member) {
    if (area_) add_score(column, score, member);
    if (second_pass_) return;
    ++count(column, answers);
    count(column, hits) += score > 0 && member ? 1 : 0;
    count(column, said) += score > 0 ? 1 : 0;
    count(column, members) += member ? 1 : 0;
  }

  void add_score(size_t column, double score, bool member) {
    if (!area_ || member == second_pass_) return;
    member ? area_->add_positive(column, score) : area_->add_negative(column, score);
  }

  /// Over the classes that some node has or is given.
  double macro_f1() const {
    double sum = 0;
    double classes = 0;
    for (size_t column = 0; column < task_.outputs; ++column) {
      const double cases = at(column, said) + at(column, members);
      if (cases == 0) continue;
      sum += 2 * at(column, hits) / cases;
      ++classes;
    }
    return classes > 0 ? sum / classes : 0;
  }

  /// `ranks_well`: the scores' order is what counts, and that is better than a guess's.
  void warn_if_baseline(double accuracy, double all, bool ranks_well) {
    double constant = 0;
    bool varies = false;
    for (size_t column = 0; column < task_.outputs; ++column) {
      const double asked = one_class_ ? all : at(column, answers);
      const double in = at(column, members);
      constant = one_class_ ? std::max(constant, in) : constant + std::max(in, asked - in);
      varies |= at(column, said) > 0 && at(column, said) < asked;
    }
    constant /= all;
    if (accuracy == 1 || constant == 1) return;
    if (!varies) {
      const char* advice = constant > 0.9 && !area_
                               ? "which is a common one; for rare classes, set train.class_weights "
                                 "= \"balanced\" and train.metric = \"pr-auc\""
                               : "and so is no better than a constant; check the features and the "
                                 "labels, or try more train.epochs or another train.lr";
      warning = strf(
          "the model predicts {} for every {} {}, {}", one_class_ ? "one class" : "the same labels",
          name(split_), task_.of_edges ? "edge" : "node",
          ranks_well ? "although its probabilities rank them better than chance" : advice);
    } else if (!area_ && accuracy <= constant + 2 * std::sqrt(constant * (1 - constant) / all) &&
               !finds_rare_classes(all)) {
      warning = no_better_than("a constant", split_, "accuracy", accuracy, constant);
    }
  }

  /// Whether the hits are well above those of answers that ignore the node, as they may be where
  /// one class is so common that accuracy shows nothing.
  bool finds_rare_classes(double all) const {
    double excess = 0;
    double variance = 0;
    for (size_t column = 0; column < task_.outputs; ++column) {
      const double asked = std::max(one_class_ ? all : at(column, answers), 1.0);
      const double expected = at(column, said) * at(column, members) / asked;
      excess += at(column, hits) - expected;
      variance += expected * (1 - at(column, said) / asked) * (1 - at(column, members) / asked);
    }
    return (task_.metric == "macro-f1" || is_weighted_) && excess > 4 * std::sqrt(variance);
  }

  const catalog::TaskSpec& task_;
  graph::Split split_;
  std::span<const int> labels_;
  std::vector<int64_t> counts_;
  bool one_class_;
  bool is_weighted_;
  std::optional<Curves> area_;
  bool second_pass_ = false;
};

}  // namespace

std::unique_ptr<Evaluator> make_class_evaluator(const Rank& rank,
                                                std::span<const graph::Split> splits) {
  return make_label_evaluator<ClassTally>(rank, splits);
}

}  // namespace drover::train
