#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace drover::graph {

/// How a table's column becomes features, with what was fitted on its training rows.
struct Encoder {
  std::string kind;  ///< As a description names it, such as "category".
  std::vector<double> numbers;
  std::vector<std::string> values;

  bool operator==(const Encoder&) const = default;
};

/// One feature, or a vector of them under one name.
struct FeatureColumn {
  std::string name;
  uint64_t width = 1;
  std::optional<Encoder> encoder;  ///< None if the features are the file's own numbers.
  bool is_label = false;  ///< Whether it is made from an edge's label, which time must hide.

  bool operator==(const FeatureColumn&) const = default;
};

/// Standardises one feature: a model sees (x - mean) * factor.
struct FeatureScale {
  uint64_t feature = 0;
  float mean = 0;
  float factor = 1;       ///< 0 for a feature that never varied.
  bool has_gaps = false;  ///< Zeros stand for missing values, so a model sees 0 for them.
};

}  // namespace drover::graph
