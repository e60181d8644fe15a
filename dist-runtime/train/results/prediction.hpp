#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// Loads the model's weights, and its embeddings of the rank's parts.
void load_model(const Rank& rank, const protocol::PredictSpec& spec);

/// Runs the model, and writes the results of the rank's parts. All ranks call it together.
protocol::Finished predict(const Rank& rank, const protocol::PredictSpec& spec);

}  // namespace drover::train
