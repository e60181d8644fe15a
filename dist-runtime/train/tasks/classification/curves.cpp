#include "dist-runtime/train/tasks/classification/curves.hpp"

#include <algorithm>
#include <cmath>

#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {

void Curves::share_positives(const Rank& rank) {
  const size_t classes = own_.size();
  std::vector<int64_t> sizes(classes);
  std::ranges::transform(own_, sizes.begin(), std::ranges::ssize);
  const std::vector<int64_t> all = gather_all<int64_t>(rank.collectives, sizes);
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
  reached_.resize(starts_.back());
  for (size_t column = 0; column < classes; ++column) {
    std::ranges::copy(std::exchange(own_[column], {}), members_.begin() + places[column]);
  }
  if (members_.empty()) return;
  rank.collectives.bitwise_or(
      {reinterpret_cast<uint8_t*>(members_.data()), members_.size() * sizeof(double)},
      protocol::Activity::reducing_evaluation);
  for (size_t column = 0; column < classes; ++column) {
    std::ranges::sort(positives_of(column));
    rank.progress.beat();
  }
}

void Curves::add_negative(size_t column, double score) {
  const std::span<double> members = positives_of(column);
  const auto ties = std::ranges::equal_range(members, score);
  ++sums_[2 * column];
  sums_[2 * column + 1] += 2 * (members.end() - ties.end()) + std::ssize(ties);
  if (ties.end() != members.begin())
    ++reached_[starts_[column] + (ties.end() - members.begin()) - 1];
}

double Curves::average_precision(size_t column) {
  const std::span<const double> members = positives_of(column);
  double sum = 0;
  double wrong = 0;
  for (size_t end = members.size(), begin = 0; end > 0; end = begin) {
    begin = std::ranges::lower_bound(members, members[end - 1]) - members.begin();
    wrong += static_cast<double>(reached_[starts_[column] + end - 1]);
    const auto right = static_cast<double>(members.size() - begin);
    sum += static_cast<double>(end - begin) * right / (right + wrong);
  }
  return sum / static_cast<double>(members.size());
}

std::optional<Curves::Area> Curves::finalize(const Rank& rank) {
  rank.collectives.sum(sums_, protocol::Activity::reducing_evaluation);
  if (!reached_.empty()) rank.collectives.sum(reached_, protocol::Activity::reducing_evaluation);
  double sum = 0;
  double precision = 0;
  double variance = 0;
  double classes = 0;
  for (size_t column = 0; column < own_.size(); ++column) {
    const auto others = static_cast<double>(sums_[2 * column]);
    const auto members = static_cast<double>(positives_of(column).size());
    if (others == 0 || members == 0) continue;
    sum += static_cast<double>(sums_[2 * column + 1]) / 2 / others / members;
    variance += (members + others + 1) / (12 * members * others);
    precision += average_precision(column);
    ++classes;
  }
  if (classes == 0) return std::nullopt;
  precision /= classes;
  if (exclusive_ && own_.size() == 2 &&
      std::ranges::min(positives_of(0).size(), positives_of(1).size()) > 0)
    precision = average_precision(positives_of(0).size() < positives_of(1).size() ? 0 : 1);
  return Area{.roc = sum / classes, .error = std::sqrt(variance) / classes, .precision = precision};
}

}  // namespace drover::train
