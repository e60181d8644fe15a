// The metrics of the tasks whose nodes have labels.

#include <cmath>
#include <cstring>
#include <numeric>

#include "dist-runtime/trainer/judge.hpp"

namespace drover {
namespace {

/// One split's outputs, as far as the metrics need them.
class Tally {
 public:
  explicit Tally(const TaskSpec& task)
      : task_(task),
        counts_(2 + 3 * task.outputs),
        scores_(task.metric == "roc-auc" ? task.outputs : 0) {}

  void add(std::span<const float> out, const std::byte* label) {
    if (task_.objective == Objective::one_class) {
      int32_t right = 0;
      std::memcpy(&right, label, sizeof right);
      return add_class(out, static_cast<size_t>(right));
    }
    for (size_t column = 0; column < out.size(); ++column) {
      const float given = reinterpret_cast<const float*>(label)[column];
      if (std::isnan(given)) continue;
      ++counts_[0];
      if (task_.objective == Objective::values) {
        squares_ += std::pow(double{out[column]} - given, 2);
        continue;
      }
      counts_[1] += (out[column] > 0) == (given > 0.5) ? 1 : 0;
      add_answer(column, out[column] > 0, given > 0.5, out[column]);
    }
  }

  Metrics conclude(const Rank& rank) {
    rank.group.sum(counts_, Activity::reducing_evaluation);
    const auto all = static_cast<double>(counts_[0]);
    if (all == 0) return {};
    if (task_.objective == Objective::values) {
      const auto squares = gather_all<double>(rank.group, {&squares_, 1});
      return {{"rmse", std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0) / all)}};
    }
    Metrics metrics{{"accuracy", static_cast<double>(counts_[1]) / all}, {"macro-f1", macro_f1()}};
    if (const auto area = roc_auc(rank)) metrics["roc-auc"] = *area;
    return metrics;
  }

 private:
  void add_class(std::span<const float> out, size_t right) {
    const auto best = std::ranges::max_element(out);
    const auto chosen = static_cast<size_t>(best - out.begin());
    ++counts_[0];
    counts_[1] += chosen == right ? 1 : 0;
    for (size_t column = 0; column < out.size(); ++column) {
      add_answer(column, column == chosen, column == right,
                 scores_.empty() ? 0 : log_odds(out, column));
    }
  }

  /// In the order of the class's probability, which itself would round to 1.
  static float log_odds(std::span<const float> out, size_t column) {
    float highest = -INFINITY;
    for (size_t at = 0; at < out.size(); ++at) {
      if (at != column) highest = std::max(highest, out[at]);
    }
    double others = 0;
    for (size_t at = 0; at < out.size(); ++at)
      others += at == column ? 0 : std::exp(out[at] - highest);
    return static_cast<float>(double{out[column]} - highest - std::log(others));
  }

  void add_answer(size_t column, bool said, bool right, float score) {
    counts_[2 + 3 * column] += said && right ? 1 : 0;
    counts_[3 + 3 * column] += said ? 1 : 0;
    counts_[4 + 3 * column] += right ? 1 : 0;
    if (!scores_.empty())
      scores_[column].at(right ? 1 : 0).push_back(std::isnan(score) ? 0 : score);
  }

  /// Over the classes that some node has or is given.
  double macro_f1() const {
    double sum = 0;
    double classes = 0;
    for (size_t at = 2; at < counts_.size(); at += 3) {
      const int64_t cases = counts_[at + 1] + counts_[at + 2];
      if (cases == 0) continue;
      sum += 2 * static_cast<double>(counts_[at]) / static_cast<double>(cases);
      ++classes;
    }
    return classes > 0 ? sum / classes : 0;
  }

  /// The mean over the classes that have both members and others. Each rank counts, for its own
  /// others, the members that score above them.
  std::optional<double> roc_auc(const Rank& rank) const {
    double sum = 0;
    double classes = 0;
    for (const auto& [others, own_members] : scores_) {
      std::vector<float> members = gather_all<float>(rank.group, own_members);
      std::ranges::sort(members);
      std::array<int64_t, 2> sums{std::ssize(others), 0};  // The second counts a tie 1, a win 2.
      for (const float other : others) {
        const auto ties = std::ranges::equal_range(members, other);
        sums[1] += 2 * (members.end() - ties.end()) + std::ssize(ties);
      }
      rank.group.sum(sums, Activity::reducing_evaluation);
      if (sums[0] == 0 || members.empty()) continue;
      sum += static_cast<double>(sums[1]) / 2 / static_cast<double>(sums[0]) /
             static_cast<double>(members.size());
      ++classes;
    }
    return classes > 0 ? std::optional(sum / classes) : std::nullopt;
  }

  const TaskSpec& task_;
  /// Answers, and right ones; then for each class those that are right, said, and true.
  std::vector<int64_t> counts_;
  double squares_ = 0;
  std::vector<std::array<std::vector<float>, 2>> scores_;  ///< By class: others', and members'.
};

class NodeJudge final : public Judge {
 public:
  NodeJudge(const Rank& rank, std::span<const Split> splits)
      : rank_(rank), task_(rank.train().task), splits_(splits), valid_(task_), test_(task_) {}

  void take(std::span<const NodeId> nodes, std::span<const float> out) override {
    const Shard& shard = rank_.graph.shard;
    if (rank_.member.job.predict && !rank_.member.job.predict->own_graph) return;
    for (size_t at = 0; at < nodes.size(); ++at) {
      for (const auto& [split, tally] : {std::pair(Split::valid, &valid_), {Split::test, &test_}}) {
        const auto members = shard.part_of(nodes[at]).split(split, task_.target);
        if (!is_judged(split, splits_) || !std::ranges::binary_search(members, nodes[at])) continue;
        tally->add(out.subspan(at * task_.outputs, task_.outputs),
                   shard.row(labels_of(task_.target), nodes[at]));
      }
    }
  }

  std::optional<Findings> conclude() override {
    return Findings{.valid = valid_.conclude(rank_), .test = test_.conclude(rank_)};
  }

 private:
  const Rank& rank_;
  const TaskSpec& task_;
  std::span<const Split> splits_;
  Tally valid_;
  Tally test_;
};

}  // namespace

std::unique_ptr<Judge> make_node_judge(const Rank& rank, std::span<const Split> splits) {
  return std::make_unique<NodeJudge>(rank, splits);
}

}  // namespace drover
