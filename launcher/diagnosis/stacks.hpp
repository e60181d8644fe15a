#pragma once

#include "launcher/plan/plan.hpp"

namespace drover {

struct FoldedStacks {
  /// The trainers' main threads, innermost frames first, with equal ones folded; the rarest leads.
  std::vector<std::string> lines;
  std::optional<size_t> odd_one;
};

FoldedStacks fold_stacks(const Plan& plan, std::span<const StackDump> dumps);

}  // namespace drover
