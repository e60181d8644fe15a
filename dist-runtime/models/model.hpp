#pragma once

#include <torch/nn/module.h>

#include "dist-runtime/batch/batch.hpp"
#include "dist-runtime/models/operators.hpp"

namespace drover {

/// A network of message-passing layers. Training runs them in a row on one batch, and evaluation
/// runs each over the whole graph before the next.
class Model : public torch::nn::Module {
 public:
  /// How a layer wants its input rows, where it is the first to see a batch.
  virtual Payload payload(size_t layer) const = 0;

  /// One layer, with its activation. Without a block, `rows` is an aggregated payload. Dropout
  /// takes its randomness from the key.
  virtual at::Tensor layer(size_t number, const at::Tensor& rows, const Block* block, Key key) = 0;

  /// Whether bf16 was asked for. A GPU's rows then have that type, and a CPU's stay fp32.
  bool bf16_products = false;
};

}  // namespace drover
