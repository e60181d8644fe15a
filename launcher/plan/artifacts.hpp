#pragma once

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// The files that a host needs: of the graph or DGL's partition, of the runtime and, for `predict`,
/// of the model.
std::vector<protocol::Artifact> artifacts_for(const Plan& plan, size_t host);
/// The files that any host may need, which a coordinator must have.
std::vector<protocol::Artifact> all_artifacts(const JobSpec& spec);
/// Where hosts may get copies that other jobs can use too, under their scratch directories.
std::vector<std::string> copy_paths(const JobSpec& spec);

}  // namespace drover::launcher
