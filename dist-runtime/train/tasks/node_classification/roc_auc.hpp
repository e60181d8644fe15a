#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover {

/// The exact area under the ROC curve, as a mean over the classes that have both members and
/// others. It takes two passes over the nodes, so that only the members' scores are kept.
class RocAuc {
 public:
  explicit RocAuc(size_t classes) : own_(classes), sums_(2 * classes) {}

  void add_member(size_t column, double score) { own_[column].push_back(score); }
  /// All ranks call it between the passes.
  void share_members(const Rank& rank);
  void add_other(size_t column, double score);

  struct Area {
    double value = 0;
    double error = 0;  ///< The standard error of a guess's.
  };
  /// All ranks call it.
  std::optional<Area> conclude(const Rank& rank);

 private:
  std::span<double> members_of(size_t column) {
    return std::span(members_).subspan(starts_[column], starts_[column + 1] - starts_[column]);
  }

  std::vector<std::vector<double>> own_;
  std::vector<double> members_;  ///< Of all ranks, class by class, each ascending.
  std::vector<int64_t> starts_;
  /// For each class, its others; and the members above those, counting a tie 1 and a win 2.
  std::vector<int64_t> sums_;
};

}  // namespace drover
