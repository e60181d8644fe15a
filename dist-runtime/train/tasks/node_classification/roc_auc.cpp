#include "dist-runtime/train/tasks/node_classification/roc_auc.hpp"

#include <algorithm>
#include <cmath>

#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {

void RocAuc::share_positives(const Rank& rank) {
  const size_t classes = own_.size();
  std::vector<int64_t> sizes(classes);
  std::ranges::transform(own_, sizes.begin(), std::ranges::ssize);
  const std::vector<int64_t> all = gather_all<int64_t>(rank.group, sizes);
  std::vector<int64_t> places(classes);
  starts_.assign(1, 0);
  for (size_t column = 0; column < classes; ++column) {
    int64_t end = starts_.back();
    for (int other = 0; other < rank.info.ranks(); ++other) {
      if (other == rank.number()) places[column] = end;
      end += all[other * classes + column];
    }
    starts_.push_back(end);
  }
  members_.resize(starts_.back());
  for (size_t column = 0; column < classes; ++column) {
    std::ranges::copy(std::exchange(own_[column], {}), members_.begin() + places[column]);
  }
  if (members_.empty()) return;
  rank.group.bitwise_or(
      {reinterpret_cast<uint8_t*>(members_.data()), members_.size() * sizeof(double)},
      protocol::Activity::reducing_evaluation);
  for (size_t column = 0; column < classes; ++column) {
    std::ranges::sort(positives_of(column));
    rank.progress.beat();
  }
}

void RocAuc::add_negative(size_t column, double score) {
  const std::span<double> members = positives_of(column);
  const auto ties = std::ranges::equal_range(members, score);
  ++sums_[2 * column];
  sums_[2 * column + 1] += 2 * (members.end() - ties.end()) + std::ssize(ties);
}

std::optional<RocAuc::Area> RocAuc::finalize(const Rank& rank) {
  rank.group.sum(sums_, protocol::Activity::reducing_evaluation);
  double sum = 0;
  double variance = 0;
  double classes = 0;
  for (size_t column = 0; column < own_.size(); ++column) {
    const auto others = static_cast<double>(sums_[2 * column]);
    const auto members = static_cast<double>(positives_of(column).size());
    if (others == 0 || members == 0) continue;
    sum += static_cast<double>(sums_[2 * column + 1]) / 2 / others / members;
    variance += (members + others + 1) / (12 * members * others);
    ++classes;
  }
  if (classes == 0) return std::nullopt;
  return Area{.value = sum / classes, .error = std::sqrt(variance) / classes};
}

}  // namespace drover::train
