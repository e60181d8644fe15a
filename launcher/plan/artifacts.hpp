#pragma once

#include "launcher/plan/plan.hpp"

namespace drover {

/// What the host needs of the graph, for `predict` of the model, and of the runtime.
std::vector<Artifact> artifacts_for(const Plan& plan, size_t host);

}  // namespace drover
