#pragma once

// Graphs and models store their features' names and scales alike.

#include "base/json.hpp"
#include "dist-runtime/graph/features.hpp"

namespace drover::graph {

DROVER_JSON(FeatureColumn, name, width)
DROVER_JSON(FeatureScale, feature, mean, factor, has_gaps)

}  // namespace drover::graph
