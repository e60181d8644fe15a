#pragma once

#include <torch/nn/module.h>

#include "drover/operators.hpp"
#include "drover/trainer.hpp"

namespace drover {

/// A network of message-passing layers. Training runs them in a row on one batch, and evaluation
/// runs each over the whole graph before the next. So a layer may use only its arguments and the
/// model's parameters, which are fp32; a model with buffers is refused.
///
/// LibTorch's random generators are seeded before the model is made and before each step, from the
/// job's seed and the step.
class Model : public torch::nn::Module {
 public:
  /// What blocks carry besides their edges, and what they may leave out.
  struct Needs {
    bool degrees = false;
    bool relations = false;
    /// A promise that layers read their rows and blocks only through self_and_mean() and
    /// own_rows(). Means are then taken where the rows lie, which is several times faster. With
    /// `degrees`, self_and_normalized_sum() takes the place of self_and_mean(), and with
    /// `relations`, self_and_relation_means() does.
    bool means_only = false;
    /// Has no effect where ModelSpec::edge_features is 0.
    bool edge_features = false;
  };

  virtual Needs needs() const { return {}; }

  /// From a row for each of the block's sources, one for each of its targets, activation included.
  virtual at::Tensor layer(int number, const Block& block, const at::Tensor& rows) = 0;
};

}  // namespace drover
