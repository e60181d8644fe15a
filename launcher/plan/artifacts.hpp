#pragma once

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// The files that a host needs: of the graph, of the runtime and, for `predict`, of the model.
std::vector<protocol::Artifact> artifacts_for(const Plan& plan, size_t host);

}  // namespace drover::launcher
