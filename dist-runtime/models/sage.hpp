#pragma once

#include <cstdint>
#include <memory>

namespace drover {

class Model;

struct SageSpec {
  int64_t features = 0;
  int64_t embedding = 0;  ///< The width of the learned row that follows a node's features.
  int64_t hidden = 0;
  int64_t classes = 0;
  size_t layers = 0;
  double dropout = 0;
  uint64_t seed = 0;
};

/// GraphSAGE with the mean aggregator. Layer N computes [own row, neighbours' mean] x
/// layerN_weight + layerN_bias, and all but the last then apply ReLU and dropout.
std::shared_ptr<Model> make_sage(const SageSpec& spec);

}  // namespace drover
