#include "launcher/record/status.hpp"

#include <algorithm>

#include "base/overloaded.hpp"

namespace drover {

void Status::apply(const Entry& entry) {
  // A sweep adds to the record long after the job has ended.
  if (!ended && !std::holds_alternative<HostCleared>(entry.fact)) last_at = entry.time;
  std::visit(Overloaded{
                 [&](const Created& fact) {
                   created = fact;
                   created_at = entry.time;
                 },
                 [&](const Planned& fact) { planned = fact; },
                 [&](const Addressed& fact) { addresses = fact.addresses; },
                 [&](const ProcessStarted& fact) { pids[fact.process] = fact.pid; },
                 [&](const Restarted& fact) {
                   attempt = fact.attempt;
                   pids.clear();
                   exits.clear();
                 },
                 [&](BarrierOpened) { barrier_at = entry.time; },
                 [&](FirstStep) { first_step_at = entry.time; },
                 [&](const EpochDone& fact) { epochs.push_back(fact); },
                 [&](const ProcessExited& fact) { exits[fact.process] = fact; },
                 [&](const Warned& fact) { warnings.push_back(fact.text); },
                 [&](const HostCleared& fact) { cleared.insert(fact.host); },
                 [&](const Ended& fact) { ended = fact; },
             },
             entry.fact);
}

JobState Status::state() const {
  if (ended) return ended->state;
  if (launcher_lost) return JobState::lost;
  return barrier_at ? JobState::running : JobState::starting;
}

int Status::exit_code() const {
  return ended ? ended->exit_code : exit_code::failed;
}

double Status::seconds() const {
  const WallTime until = ended ? last_at : std::max(last_at, live.time);
  return static_cast<double>(std::max<WallTime>(until - created_at, 0)) / 1000;
}

std::vector<ProcessStatus> Status::processes() const {
  std::vector<ProcessStatus> all;
  for (size_t index = 0; index < planned.processes.size(); ++index) {
    ProcessStatus& process = all.emplace_back(ProcessStatus{.listed = planned.processes[index]});
    if (index < live.processes.size()) process.live = live.processes[index];
    if (pids.contains(index)) process.pid = pids.at(index);

    const auto exit = exits.find(index);
    if (exit != exits.end()) {
      process.state = "exited";
      process.exit_code = exit->second.exit_code;
      process.signal = exit->second.signal;
      process.live.step = exit->second.step;
      process.live.peak_memory = exit->second.peak_memory;
    } else if (!process.pid) {
      process.state = "pending";
    } else if (cleared.contains(process.listed.host)) {
      process.state = "exited";
    } else if (over()) {
      process.state = "lost";
    } else {
      const char* alive = barrier_at ? "running" : "starting";
      process.state = process.live.stopped ? "stopped" : alive;
      continue;
    }
    process.live = {.step = process.live.step, .peak_memory = process.live.peak_memory};
  }
  return all;
}

std::optional<EpochDone> Status::best_epoch() const {
  if (!ended || !ended->trained) return std::nullopt;
  const auto found = std::ranges::find(epochs, ended->trained->best_epoch, &EpochDone::epoch);
  return found == epochs.end() ? std::nullopt : std::optional(*found);
}

}  // namespace drover
