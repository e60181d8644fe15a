#pragma once

// From incidents to the verdict. The order of the incidents never matters: the diagnosis goes by
// what can cause what.

#include "launcher/diagnosis/incident.hpp"
#include "launcher/diagnosis/verdict.hpp"

namespace drover {

/// There must be an incident that ends a job. Says nothing on what is left running.
Verdict diagnose(const Case& evidence);

/// Obstacles with equal words, folded over their hosts.
struct FoldedProblem {
  std::vector<size_t> hosts;
  Cause cause = Cause::preflight;
  Problem problem;
};
std::vector<FoldedProblem> fold_problems(const Case& evidence);

}  // namespace drover
