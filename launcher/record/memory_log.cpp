#include "launcher/record/memory_log.hpp"

#include <algorithm>
#include <utility>

namespace drover::launcher {

void MemoryLog::observe(const Planned& planned, const Live& live) {
  std::vector<uint64_t> held(live.hosts.size());
  for (size_t at = 0; at < std::min(planned.processes.size(), live.processes.size()); ++at) {
    held.at(planned.processes[at].host) += live.processes[at].memory;
  }
  if (std::ranges::max(held) == 0) return;
  peaks_.resize(held.size());
  std::ranges::transform(peaks_, held, peaks_.begin(), std::ranges::max);
}

std::optional<MemoryHeld> MemoryLog::take(Instant now) {
  if (peaks_.empty()) return std::nullopt;
  last_ = now;
  return MemoryHeld{std::exchange(peaks_, {})};
}

}  // namespace drover::launcher
