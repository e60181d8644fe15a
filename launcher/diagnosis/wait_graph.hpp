#pragma once

#include <map>

#include "launcher/plan/plan.hpp"

namespace drover::launcher {

/// "waiting for a batch from sampler-1.0", "in gradient all-reduce #57", "sampling".
std::string describe_doing(const Plan& plan, const protocol::ProcessSnapshot& snapshot);
/// "sleeping, 0% CPU".
std::string describe_state(const protocol::ProcessSnapshot& snapshot);

/// Who waits for whom, from what the runtime's processes say on their progress pages.
class WaitGraph {
 public:
  WaitGraph(const Plan& plan, std::span<const protocol::ProcessSnapshot> snapshots);

  /// The root blockers: processes that `starts` wait for, directly or not, and that wait for
  /// nobody.
  std::vector<size_t> roots(std::span<const size_t> starts) const;
  /// A line for each group of processes doing the same, among `starts` and those that they wait
  /// for.
  std::vector<std::string> describe(std::span<const size_t> starts) const;

 private:
  using Processes = std::vector<size_t>;

  /// Processes that wait for the same set share one object, so that the set is visited once.
  const Processes& awaited_by(size_t process) const;
  Processes reachable(std::span<const size_t> starts) const;

  const Plan& plan_;
  std::map<size_t, protocol::ProcessSnapshot> snapshots_;
  Processes nobody_;
  mutable std::map<size_t, Processes> single_;
  /// By collective: the trainers that hold it up.
  mutable std::map<uint64_t, Processes> behind_;
};

/// The server or sampler at the end of a chain of waits that begins at a trainer, if there is one.
std::optional<size_t> held_up_by_runtime(const Plan& plan,
                                         std::span<const protocol::ProcessSnapshot> snapshots);

}  // namespace drover::launcher
