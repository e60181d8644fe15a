#pragma once

#include "dist-runtime/train/tasks/evaluator.hpp"

namespace drover {

std::unique_ptr<Evaluator> make_class_evaluator(const Rank& rank, std::span<const Split> splits);

}  // namespace drover
