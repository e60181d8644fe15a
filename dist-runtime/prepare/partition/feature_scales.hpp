#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "dist-runtime/graph/features.hpp"

namespace drover::prepare {

/// Finds the features whose scale would swamp the others, or be lost among them.
class FeatureScales {
 public:
  explicit FeatureScales(size_t width) : sums_(width), squares_(width), zeros_(width) {}

  void add(std::span<const float> row);
  /// How to standardise such features. `zero_filled`: missing values may have been read as 0.
  std::vector<graph::FeatureScale> choose(bool zero_filled) const;

 private:
  struct Moments {
    double mean = 0;
    double deviation = 0;

    double size() const { return std::hypot(mean, deviation); }
    bool is_offset() const { return std::abs(mean) > std::max(2.0, 4 * deviation); }
  };

  Moments moments(size_t at, bool without_zeros = false) const;
  /// The size under which a feature is lost among the others, once those above `limit` are scaled.
  double faint_size(double limit) const;

  uint64_t rows_ = 0;
  std::vector<float> first_;  ///< The first row. Summing differences from it keeps the sums exact.
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<uint32_t> zeros_;
};

}  // namespace drover::prepare
