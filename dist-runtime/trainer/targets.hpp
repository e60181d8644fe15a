#pragma once

#include "dist-runtime/trainer/rank.hpp"

namespace drover {

/// Gives a model of quantities the mean and the deviation of each over the training nodes. All
/// ranks call it together.
void standardize_targets(const Rank& rank);

}  // namespace drover
