#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace drover::prepare {

/// Counts one node's neighbours by their group, in time that follows the neighbours and not the
/// groups.
class Tally {
 public:
  explicit Tally(size_t groups) : counts_(groups) {}

  void add(uint32_t group) {
    if (counts_[group]++ == 0) groups_.push_back(group);
  }
  uint32_t operator[](uint32_t group) const { return counts_[group]; }
  /// The groups whose count is not 0.
  std::span<const uint32_t> groups() const { return groups_; }

  void clear() {
    for (const uint32_t group : groups_) counts_[group] = 0;
    groups_.clear();
  }

 private:
  std::vector<uint32_t> counts_;
  std::vector<uint32_t> groups_;
};

}  // namespace drover::prepare
