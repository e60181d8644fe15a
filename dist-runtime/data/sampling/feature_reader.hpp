#pragma once

#include <span>

#include "catalog/train_spec.hpp"
#include "dist-runtime/data/sampling/row_fetcher.hpp"
#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::data {

/// Copies stored rows in the form that a model takes: the model's columns in the model's order,
/// standardised, and then normalised. Rows that need none of that go through the fast kernels.
class FeatureReader {
 public:
  FeatureReader(const graph::Column& stored, catalog::FeatureMap map, bool normalize,
                bool signed_sums);

  size_t width() const { return width_; }
  /// Whether stored rows may be summed before they are read, as servers do to save bytes.
  bool takes_sums() const { return !map_.changes() && !normalize_; }

  void copy(std::span<const float* const> rows, float* out) const;
  /// For each target its own row and its sums. `fetched` has a row for each target, and then one
  /// for each edge.
  void sum(const RowFetcher& fetched, const kernels::Sums& sums, size_t targets, float* out) const;

 private:
  void sum_each(std::span<const float* const> rows, const kernels::Sums& sums, size_t targets,
                float* out) const;
  void read(const float* row, std::span<float> out) const;

  catalog::FeatureMap map_;
  ElementType type_;
  size_t row_bytes_;
  size_t width_;
  bool normalize_;
  bool signed_sums_;
};

}  // namespace drover::data
