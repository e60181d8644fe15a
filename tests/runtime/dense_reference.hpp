#pragma once

#include <ATen/core/Tensor.h>

#include "dist-runtime/train/learner/learner.hpp"
#include "tests/runtime/served_graph.hpp"

namespace drover::testing {

/// A model on the whole graph as dense matrices of doubles, as docs/training.md specifies it, with
/// nothing of Drover's but the weights.
struct DenseReference {
  DenseReference(const ServedGraph& graph, const catalog::TrainSpec& shape, const ModelSpec& spec,
                 const std::vector<client::NamedArray>& weights, bool normalize = false);

  std::map<std::string, at::Tensor> parameters;
  at::Tensor out;  ///< A row for each node.
};

}  // namespace drover::testing
