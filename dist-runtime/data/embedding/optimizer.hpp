#pragma once

#include <span>

#include "protocol/job_layout.hpp"

namespace drover::data {

/// Gives a row its initial values, which depend only on the seed and the node's original id, and
/// clears the optimizer state that follows them.
void initialise_row(uint64_t seed, size_t width, std::string_view id, std::span<float> row);

/// One step of the embeddings' optimizer, for the rows that the step has touched. Adam's is that of
/// torch.optim.SparseAdam, and Adagrad keeps one sum for each row.
class RowUpdate {
 public:
  /// `step` counts from 1.
  RowUpdate(catalog::RowOptimizer kind, double learning_rate, uint64_t step);

  /// `row` has the values, followed by the optimizer state.
  void apply(std::span<float> row, std::span<const float> gradient) const;

 private:
  catalog::RowOptimizer kind_;
  float size_;
};

}  // namespace drover::data
