#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// The exact areas under the ROC and the precision-recall curve, as means over the classes that
/// have both positives ("members") and negatives ("others"). It takes two passes over the examples,
/// so that only the positives' scores are kept.
class Curves {
 public:
  /// If the classes are `exclusive` and two, the precision is that of the rarer alone.
  Curves(size_t classes, bool exclusive)
      : exclusive_(exclusive), own_(classes), sums_(2 * classes) {}

  void add_positive(size_t column, double score) { own_[column].push_back(score); }
  /// All ranks call it between the passes.
  void share_positives(const Rank& rank);
  void add_negative(size_t column, double score);

  struct Area {
    double roc = 0;
    double error = 0;      ///< The standard error of a random guess's `roc`.
    double precision = 0;  ///< The average precision: its mean at each positive's score.
  };
  /// All ranks call it.
  std::optional<Area> finalize(const Rank& rank);

 private:
  std::span<double> positives_of(size_t column) {
    return std::span(members_).subspan(starts_[column], starts_[column + 1] - starts_[column]);
  }

  double average_precision(size_t column);

  bool exclusive_;
  std::vector<std::vector<double>> own_;
  std::vector<double> members_;  ///< All ranks' positive scores, class by class, each ascending.
  /// For each of `members_`: the negatives that reach its score, and not the next one's.
  std::vector<int64_t> reached_;
  std::vector<int64_t> starts_;
  /// For each class: its negatives, and the positives that score above them (a tie counts 1, a win
  /// 2).
  std::vector<int64_t> sums_;
};

}  // namespace drover::train
