#pragma once

#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// Loads the weights of the trained model that the job begins from, and its embeddings of the
/// rank's parts. All ranks call it together. Returns warnings for the user.
std::vector<std::string> load_model(const Rank& rank);

}  // namespace drover::train
