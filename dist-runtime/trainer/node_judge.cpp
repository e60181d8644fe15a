// The metrics of the tasks whose nodes have labels.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "dist-runtime/trainer/judge.hpp"
#include "dist-runtime/trainer/roc_auc.hpp"

namespace drover {
namespace {

/// One split's outputs, as far as the metrics need them.
class Tally {
 public:
  Tally(const TaskSpec& task, Split split, std::span<const int> labels)
      : task_(task),
        split_(split),
        labels_(labels),
        counts_(fields * task.outputs),
        moments_(task.objective == Objective::values ? 3 * task.outputs : 0) {
    if (task.metric == "roc-auc") area_.emplace(task.outputs);
  }

  void add(std::span<const float> out, const std::byte* label) {
    if (task_.objective == Objective::one_class) {
      int32_t right = 0;
      std::memcpy(&right, label, sizeof right);
      return add_class(out, labels_.empty() ? right : labels_[right]);
    }
    for (size_t column = 0; column < out.size(); ++column) {
      const float given =
          reinterpret_cast<const float*>(label)[labels_.empty() ? column : labels_[column]];
      if (std::isnan(given)) continue;
      if (task_.objective == Objective::values) {
        add_value(column, out[column], given);
      } else {
        add_label(column, out[column], given > 0.5);
      }
    }
  }

  bool begin_second_pass(const Rank& rank) {
    if (area_) area_->share_members(rank);
    return second_pass_ = area_.has_value();
  }

  Metrics conclude(const Rank& rank) {
    rank.group.sum(counts_, Activity::reducing_evaluation);
    const double all = total(answers);
    if (all == 0) return {};
    if (task_.objective == Objective::values) return conclude_values(rank, all);
    const bool one_class = task_.objective == Objective::one_class;
    const double right =
        one_class ? total(hits) : all - total(said) - total(members) + 2 * total(hits);
    Metrics metrics{{"accuracy", right / all}, {"macro-f1", macro_f1()}};
    const auto area = area_ ? area_->conclude(rank) : std::nullopt;
    if (area) metrics["roc-auc"] = area->value;
    if (area && area->value < 1 && area->value <= 0.5 + 2 * area->error) {
      warning = no_better_than("a constant", split_, "roc-auc", area->value, 0.5);
    } else {
      doubt_answers(right / all, all, area.has_value());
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
    member ? area_->add_member(column, score) : area_->add_other(column, score);
  }

  void add_value(size_t column, double out, double given) {
    ++count(column, answers);
    moments_[3 * column] += std::pow(out - given, 2);
    moments_[3 * column + 1] += given;
    moments_[3 * column + 2] += given * given;
  }

  Metrics conclude_values(const Rank& rank, double all) {
    sum_doubles(rank.group, moments_);
    double errors = 0;
    double spread = 0;
    for (size_t column = 0; column < task_.outputs; ++column) {
      errors += moments_[3 * column];
      spread += moments_[3 * column + 2] -
                std::pow(moments_[3 * column + 1], 2) / std::max(at(column, answers), 1.0);
    }
    const double rmse = std::sqrt(errors / all);
    if (spread > 0 && errors >= spread * (1 - std::min(4 / all, 0.5) - 0.01)) {
      warning = no_better_than("a constant", split_, "rmse", rmse, std::sqrt(spread / all));
    }
    return {{"rmse", rmse}};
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
  void doubt_answers(double accuracy, double all, bool ranks_well) {
    const bool one_class = task_.objective == Objective::one_class;
    double constant = 0;
    bool varies = false;
    for (size_t column = 0; column < task_.outputs; ++column) {
      const double asked = one_class ? all : at(column, answers);
      const double in = at(column, members);
      constant = one_class ? std::max(constant, in) : constant + std::max(in, asked - in);
      varies |= at(column, said) > 0 && at(column, said) < asked;
    }
    constant /= all;
    if (accuracy == 1 || constant == 1) return;
    if (!varies) {
      warning = strf("the model predicts {} for every {} node, {}",
                     one_class ? "one class" : "the same labels", name(split_),
                     ranks_well ? "although its probabilities rank them better than chance"
                                : "and so is no better than a constant; check the features and the "
                                  "labels, or try more train.epochs or another train.lr");
    } else if (task_.metric != "roc-auc" &&
               accuracy <= constant + 2 * std::sqrt(constant * (1 - constant) / all) &&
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
      const double asked =
          std::max(task_.objective == Objective::one_class ? all : at(column, answers), 1.0);
      const double expected = at(column, said) * at(column, members) / asked;
      excess += at(column, hits) - expected;
      variance += expected * (1 - at(column, said) / asked) * (1 - at(column, members) / asked);
    }
    return task_.metric == "macro-f1" && excess > 4 * std::sqrt(variance);
  }

  const TaskSpec& task_;
  Split split_;
  std::span<const int> labels_;
  std::vector<int64_t> counts_;
  std::vector<double>
      moments_;  ///< For each value: squared errors, its sum, and that of its squares.
  std::optional<RocAuc> area_;
  bool second_pass_ = false;
};

class NodeJudge final : public Judge {
 public:
  NodeJudge(const Rank& rank, std::span<const Split> splits, std::span<const int> labels)
      : rank_(rank),
        task_(rank.train().task),
        splits_(splits),
        valid_(task_, Split::valid, labels),
        test_(task_, Split::test, labels) {}

  void take(std::span<const NodeId> nodes, std::span<const float> out) override {
    const Shard& shard = rank_.graph.shard;
    for (size_t at = 0; at < nodes.size(); ++at) {
      for (const auto& [split, tally] : {std::pair(Split::valid, &valid_), {Split::test, &test_}}) {
        const auto members = shard.part_of(nodes[at]).split(split, task_.target);
        if (!is_judged(split, splits_) || !std::ranges::binary_search(members, nodes[at])) continue;
        tally->add(out.subspan(at * task_.outputs, task_.outputs),
                   shard.row(labels_of(task_.target), nodes[at]));
      }
    }
  }

  bool begin_second_pass() override {
    return valid_.begin_second_pass(rank_) && test_.begin_second_pass(rank_);
  }

  std::optional<Findings> conclude() override {
    Findings found{.valid = valid_.conclude(rank_), .test = test_.conclude(rank_)};
    // The validation has chosen the model, and so flatters it.
    found.warning = (found.test.empty() ? valid_ : test_).warning;
    return found;
  }

 private:
  const Rank& rank_;
  const TaskSpec& task_;
  std::span<const Split> splits_;
  Tally valid_;
  Tally test_;
};

class NoJudge final : public Judge {
 public:
  void take(std::span<const NodeId> /*nodes*/, std::span<const float> /*out*/) override {}
  std::optional<Findings> conclude() override { return Findings{}; }
};

}  // namespace

std::unique_ptr<Judge> make_node_judge(const Rank& rank, std::span<const Split> splits) {
  const auto& predict = rank.member.job.predict;
  if (predict && !predict->own_graph && predict->labels.empty()) return std::make_unique<NoJudge>();
  return std::make_unique<NodeJudge>(rank, splits,
                                     predict ? std::span(predict->labels) : std::span<const int>());
}

}  // namespace drover
