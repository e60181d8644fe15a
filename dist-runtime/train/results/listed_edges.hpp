#pragma once

#include "dist-runtime/train/rank.hpp"
#include "dist-runtime/train/results/prediction_formats.hpp"

namespace drover::train {

/// The rank's share of an edge task's predictions: for the pairs in the user's file, or else for
/// the stored edges of a split, or all. All ranks call it together.
ResultTable predict_edges(const Rank& rank, const protocol::PredictSpec& spec);

}  // namespace drover::train
