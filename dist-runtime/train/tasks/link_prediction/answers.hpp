#pragma once

// What `predict` asks of a model of links. Each returns the rank's share of the rows.

#include "dist-runtime/train/rank.hpp"
#include "dist-runtime/train/results/prediction_formats.hpp"
#include "dist-runtime/train/tasks/link_prediction/head.hpp"

namespace drover::train {

/// The best targets of the listed sources, of a split's, or of all.
ResultTable recommend(const Rank& rank, const LinkHead& head, const protocol::PredictSpec& spec);
ResultTable score_pairs(const Rank& rank, const LinkHead& head, const protocol::PredictSpec& spec);

}  // namespace drover::train
