#pragma once

#include "dist-runtime/train/tasks/evaluator.hpp"
#include "dist-runtime/train/tasks/link_prediction/head.hpp"

namespace drover::train {

std::unique_ptr<Evaluator> make_link_evaluator(const Rank& rank, const LinkHead& head,
                                               std::span<const graph::Split> splits);

}  // namespace drover::train
