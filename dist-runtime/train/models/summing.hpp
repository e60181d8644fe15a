#pragma once

#include "dist-runtime/train/models/layered.hpp"
#include "dist-runtime/train/models/piecewise.hpp"

namespace drover::train {

/// A model that projects a weighted sum of each target's rows.
class Summing : public Layered, public Piecewise {
 public:
  at::Tensor layer(int number, const Block& block, const at::Tensor& rows) override {
    return project(number, block, rows, sum(number, block, rows));
  }

  Partial gather_piece(int number, const Block& block, const at::Tensor& rows,
                       bool /*first*/) override {
    return Partial::of_edges(sum(number, block, rows), block.sources.size(0));
  }

  at::Tensor finish_pieces(int number, const Block& block, const at::Tensor& rows,
                           const at::Tensor& mean) override {
    return project(number, block, rows, mean);
  }

 protected:
  using Layered::Layered;

  virtual at::Tensor sum(int number, const Block& block, const at::Tensor& rows) const = 0;
};

}  // namespace drover::train
