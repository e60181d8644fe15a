#pragma once

#include "dist-runtime/train/cuda/gpu.hpp"
#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// Puts the rows that the rank is likeliest to need on its GPU, and tells its samplers which they
/// are.
void load_hot_rows(const Rank& rank, Gpu& gpu, data::HotSet hot);

}  // namespace drover::train
