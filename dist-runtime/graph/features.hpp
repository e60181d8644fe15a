#pragma once

#include <cstdint>
#include <string>

namespace drover::graph {

/// One feature, or a vector of them under one name.
struct FeatureColumn {
  std::string name;
  uint64_t width = 1;
};

/// Standardises one feature: a model sees (x - mean) * factor.
struct FeatureScale {
  uint64_t feature = 0;
  float mean = 0;
  float factor = 1;       ///< 0 for a feature that never varied.
  bool has_gaps = false;  ///< Zeros stand for missing values, so a model sees 0 for them.
};

}  // namespace drover::graph
