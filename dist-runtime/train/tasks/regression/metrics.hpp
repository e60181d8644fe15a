#pragma once

#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover::train {

std::unique_ptr<Evaluator> make_value_evaluator(const Rank& rank,
                                                std::span<const graph::Split> splits);

}  // namespace drover::train
