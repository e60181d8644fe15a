#pragma once

#include <span>

#include "catalog/train_spec.hpp"

namespace drover::data {

/// Copies stored rows in the form that a model takes: the model's columns in the model's order,
/// standardised, and then normalised. Rows that need at most normalising go through the fast
/// kernels.
class FeatureReader {
 public:
  FeatureReader(size_t stored_width, catalog::FeatureMap map, bool normalize, bool signed_sums);

  size_t width() const { return width_; }
  /// Whether stored rows may be summed before they are read, as servers do to save bytes.
  bool takes_sums() const { return !map_.changes() && !normalize_; }

  void copy(std::span<const float* const> rows, float* out) const;
  /// For each target its own row and the mean of its sources'. `rows` has one for each target, and
  /// then one for each edge.
  void self_and_mean(std::span<const float* const> rows, std::span<const int32_t> offsets,
                     float* out) const;

 private:
  bool has_kernel() const { return !map_.changes() && !(normalize_ && signed_sums_); }
  void read(const float* row, std::span<float> out) const;

  catalog::FeatureMap map_;
  size_t width_;
  bool normalize_;
  bool signed_sums_;
};

}  // namespace drover::data
