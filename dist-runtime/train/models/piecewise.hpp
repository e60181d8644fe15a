// Evaluating a node that has too many neighbours for one batch.
#pragma once

#include <cmath>

#include "drover/model.hpp"

namespace drover::train {

/// What one target gets from some of its edges: a mean, and the logarithm of its weight among the
/// other pieces' means.
struct Partial {
  at::Tensor mean;
  at::Tensor log_weight;

  /// The Partial for a plain mean over `edges` edges.
  static Partial of_edges(const at::Tensor& mean, int64_t edges) {
    return {.mean = mean,
            .log_weight = mean.new_full({1, 1}, std::log(static_cast<double>(edges)))};
  }

  void merge(const Partial& piece) {
    const at::Tensor ours = log_weight.to(at::kDouble);
    const at::Tensor theirs = piece.log_weight.to(at::kDouble);
    log_weight = ours.logaddexp(theirs);
    mean = mean * (ours - log_weight).exp() + piece.mean * (theirs - log_weight).exp();
  }
};

/// A model whose layers can take one target's edges a piece at a time. Each piece is a block of
/// that target alone.
class Piecewise {
 public:
  virtual ~Piecewise() = default;
  virtual Partial gather_piece(int number, const Block& block, const at::Tensor& rows,
                               bool first) = 0;
  /// The layer's output, from the mean of all pieces. `block` and `rows` are the last piece's.
  virtual at::Tensor finish_pieces(int number, const Block& block, const at::Tensor& rows,
                                   const at::Tensor& mean) = 0;
};

}  // namespace drover::train
