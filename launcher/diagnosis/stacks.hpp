#pragma once

// Says where the processes of a user's command wait.

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

struct FoldedStacks {
  /// The stacks of the clients' main threads, innermost frames first, with equal stacks merged. The
  /// most unusual stack comes first.
  std::vector<std::string> lines;
  std::optional<size_t> odd_one;  ///< The one trainer that is not where the others are.
};

FoldedStacks fold_stacks(const Plan& plan, std::span<const protocol::ProcessWait> waits);

/// "waiting in a collective".
std::string describe_wait(const protocol::ProcessWait& wait);
/// A line for each kind of wait, with the planned processes that are in it.
std::vector<std::string> describe_waits(const Plan& plan,
                                        std::span<const protocol::ProcessWait> waits);

}  // namespace drover::launcher
