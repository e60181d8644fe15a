#pragma once

// From incidents to the verdict. The order of the incidents never matters: the diagnosis goes by
// what can cause what.

#include "launcher/diagnosis/incident.hpp"
#include "launcher/diagnosis/verdict.hpp"

namespace drover::launcher {

/// `evidence` must have an incident that ends a job. The verdict omits what is left running.
Verdict diagnose(const Case& evidence);

/// Obstacles with the same message, merged over their hosts.
struct FoldedProblem {
  std::vector<size_t> hosts;
  protocol::Cause cause = protocol::Cause::preflight;
  protocol::Problem problem;
};
std::vector<FoldedProblem> fold_problems(const Case& evidence);

}  // namespace drover::launcher
