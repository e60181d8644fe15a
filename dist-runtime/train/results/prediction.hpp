#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// Runs the model, and writes the rank's share of the results. All ranks call it together. Returns
/// none if they were told to stop.
std::optional<protocol::Finished> predict(const Rank& rank, const protocol::PredictSpec& spec,
                                          std::vector<std::string> warnings);

}  // namespace drover::train
