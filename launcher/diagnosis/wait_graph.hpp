#pragma once

#include <map>

#include "launcher/plan/plan.hpp"

namespace drover {

/// "waiting for a batch from sampler-1.0", "in gradient all-reduce #57", "sampling".
std::string describe_doing(const Plan& plan, const ProcessSnapshot& sample);
/// "sleeping, 0% CPU".
std::string describe_state(const ProcessSnapshot& sample);

/// Who waits for whom, from what the runtime's processes say on their progress pages.
class WaitGraph {
 public:
  WaitGraph(const Plan& plan, std::span<const ProcessSnapshot> samples);

  /// Those that `starts` wait for, in the end, and that wait for nobody.
  std::vector<size_t> roots(std::span<const size_t> starts) const;
  /// A line for each group of `starts`, and of those that they wait for, that do the same.
  std::vector<std::string> describe(std::span<const size_t> starts) const;

 private:
  using Processes = std::vector<size_t>;

  /// Processes that wait for the same ones get the same object, so that it is looked at once.
  const Processes& awaited_by(size_t process) const;
  Processes reachable(std::span<const size_t> starts) const;

  const Plan& plan_;
  std::map<size_t, ProcessSnapshot> samples_;
  Processes nobody_;
  mutable std::map<size_t, Processes> single_;
  /// By collective: the trainers that hold it up.
  mutable std::map<uint64_t, Processes> behind_;
};

}  // namespace drover
