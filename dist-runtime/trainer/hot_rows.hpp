#pragma once

#include "dist-runtime/models/gpu.hpp"
#include "dist-runtime/models/learner.hpp"
#include "dist-runtime/process/member.hpp"

namespace drover {

/// Puts the rows that the rank is likeliest to need on its GPU, and tells its samplers which they
/// are.
void load_hot_rows(const Member& member, const HostData& data, GraphAccess graph, Gpu& gpu,
                   Learner& learner, HotSet hot, Progress progress);

}  // namespace drover
