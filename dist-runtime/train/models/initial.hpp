#pragma once

#include <ATen/ops/empty.h>

#include <span>

#include "base/random.hpp"

namespace drover::train {

/// Random weights, uniform between -bound and bound.
inline at::Tensor initial_weight(at::IntArrayRef shape, double bound, Key key) {
  at::Tensor weight = at::empty(shape);
  const std::span values(weight.data_ptr<float>(), static_cast<size_t>(weight.numel()));
  for (size_t at = 0; at < values.size(); ++at) {
    values[at] = static_cast<float>((2 * key.at(at).unit() - 1) * bound);
  }
  return weight;
}

/// A random matrix with Glorot's uniform initialisation.
inline at::Tensor initial_matrix(int64_t inputs, int64_t outputs, Key key) {
  return initial_weight({inputs, outputs}, std::sqrt(6 / static_cast<double>(inputs + outputs)),
                        key);
}

}  // namespace drover::train
