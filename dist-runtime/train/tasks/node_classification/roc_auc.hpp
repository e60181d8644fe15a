#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// The exact area under the ROC curve, as a mean over the classes that have both positives
/// ("members") and negatives ("others"). It takes two passes over the nodes, so that only the
/// positives' scores are kept.
class RocAuc {
 public:
  explicit RocAuc(size_t classes) : own_(classes), sums_(2 * classes) {}

  void add_positive(size_t column, double score) { own_[column].push_back(score); }
  /// All ranks call it between the passes.
  void share_positives(const Rank& rank);
  void add_negative(size_t column, double score);

  struct Area {
    double value = 0;
    double error = 0;  ///< The standard error of a random guess's area.
  };
  /// All ranks call it.
  std::optional<Area> finalize(const Rank& rank);

 private:
  std::span<double> positives_of(size_t column) {
    return std::span(members_).subspan(starts_[column], starts_[column + 1] - starts_[column]);
  }

  std::vector<std::vector<double>> own_;
  std::vector<double> members_;  ///< All ranks' positive scores, class by class, each ascending.
  std::vector<int64_t> starts_;
  /// For each class: its negatives, and the positives that score above them (a tie counts 1, a win
  /// 2).
  std::vector<int64_t> sums_;
};

}  // namespace drover::train
