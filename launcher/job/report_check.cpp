#include "launcher/job/report_check.hpp"

#include <algorithm>

#include "base/overloaded.hpp"

namespace drover::launcher {

bool fits_plan(const Plan& plan, size_t host, const protocol::Report& report) {
  const auto own = [&](size_t process) {
    return process < plan.processes.size() && plan.processes[process].host == host;
  };
  const auto sound = [&](const protocol::Circumstances& seen) {
    return std::ranges::all_of(seen.uses, own, &protocol::MemoryUse::process);
  };
  return std::visit(
      Overloaded{
          [&](const protocol::Probed& probed) {
            return std::ranges::all_of(probed.failures, [&](const protocol::ProbeFailure& failure) {
              return failure.host < plan.hosts.size();
            });
          },
          [&](const protocol::Started& started) { return own(started.process); },
          [&](const protocol::Output& output) { return own(output.process); },
          [&](const protocol::Measured& measured) { return own(measured.process); },
          [&](const protocol::Relay& relay) { return relay.process && own(*relay.process); },
          [&](const protocol::Heartbeat& heartbeat) {
            return std::ranges::all_of(heartbeat.processes, own,
                                       &protocol::ProcessSnapshot::process);
          },
          [&](const protocol::Exited& end) { return own(end.process) && sound(end.circumstances); },
          [&](const protocol::ChildLost& loss) {
            return own(loss.process) && sound(loss.circumstances);
          },
          [&](const protocol::Waits& waits) {
            return std::ranges::all_of(waits.processes, own, &protocol::ProcessWait::process) &&
                   std::ranges::all_of(waits.dead_links, own, &protocol::DeadLink::process) &&
                   std::ranges::all_of(waits.strangers, own, &protocol::Stranger::process);
          },
          [&](const protocol::Forwarded& answer) {
            return std::ranges::all_of(answer.unhandled, own);
          },
          [](const auto&) { return true; },
      },
      report);
}

}  // namespace drover::launcher
