#include "launcher/job/report_check.hpp"

#include <algorithm>

#include "base/overloaded.hpp"

namespace drover {

bool fits_plan(const Plan& plan, size_t host, const Report& report) {
  const auto own = [&](size_t process) {
    return process < plan.processes.size() && plan.processes[process].host == host;
  };
  const auto sound = [&](const Circumstances& seen) {
    return std::ranges::all_of(seen.uses, own, &MemoryUse::process);
  };
  return std::visit(
      Overloaded{
          [&](const Probed& probed) {
            return std::ranges::all_of(probed.failures, [&](const ProbeFailure& failure) {
              return failure.host < plan.hosts.size();
            });
          },
          [&](const Started& started) { return own(started.process); },
          [&](const Output& output) { return own(output.process); },
          [&](const Relay& relay) { return relay.process && own(*relay.process); },
          [&](const Heartbeat& sample) {
            return std::ranges::all_of(sample.processes, own, &ProcessSnapshot::process);
          },
          [&](const Exited& end) { return own(end.process) && sound(end.circumstances); },
          [&](const ChildLost& loss) { return own(loss.process) && sound(loss.circumstances); },
          [&](const Waits& waits) {
            return std::ranges::all_of(waits.processes, own, &ProcessWait::process) &&
                   std::ranges::all_of(waits.dead_links, own, &DeadLink::process);
          },
          [&](const Forwarded& answer) { return std::ranges::all_of(answer.unhandled, own); },
          [](const auto&) { return true; },
      },
      report);
}

}  // namespace drover
