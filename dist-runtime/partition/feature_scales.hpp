#pragma once

#include <span>
#include <vector>

#include "protocol/task.hpp"

namespace drover {

/// Finds the features whose scale would swamp the others, or be lost among them.
class FeatureScales {
 public:
  explicit FeatureScales(size_t width) : sums_(width), squares_(width), zeros_(width) {}

  void add(std::span<const float> row);
  /// How to standardise those.
  std::vector<FeatureScale> choose() const;

 private:
  uint64_t rows_ = 0;
  std::vector<float> first_;  ///< The sums are of the differences from it, which keeps them exact.
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<uint32_t> zeros_;
};

}  // namespace drover
