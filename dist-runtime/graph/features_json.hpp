#pragma once

// Graphs and models store their features' names and scales alike.

#include "base/json.hpp"
#include "dist-runtime/graph/features.hpp"

namespace drover::graph {

DROVER_JSON(Encoder, kind, numbers, values)
DROVER_JSON(FeatureColumn, name, width, encoder, is_label)
DROVER_JSON(FeatureScale, feature, mean, factor, has_gaps)

}  // namespace drover::graph
