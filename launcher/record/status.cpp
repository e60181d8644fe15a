#include "launcher/record/status.hpp"

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/overloaded.hpp"

namespace drover::launcher {

namespace {

void change_hosts(Status& status, const Restarted& fact) {
  std::vector<HostSpec>& hosts = status.created.hosts;
  for (const auto& [host, spare] : fact.spares) {
    if (host < hosts.size()) status.replaced.push_back(std::exchange(hosts[host], spare));
  }
  for (const size_t host : std::views::reverse(fact.dropped)) {
    if (host >= hosts.size()) continue;
    status.replaced.push_back(hosts[host]);
    hosts.erase(hosts.begin() + static_cast<ptrdiff_t>(host));
    status.planned.processes.clear();
    status.addresses.clear();
  }
}

}  // namespace

void Status::apply(const Entry& entry) {
  // A sweep adds to the record long after the job has ended.
  if (!ended && !std::holds_alternative<HostCleared>(entry.fact) &&
      !std::holds_alternative<OutputsFetched>(entry.fact))
    last_at = entry.time;
  const auto forget_epochs_after = [&](int last) {
    while (!epochs.empty() && epochs.back().epoch > last) epochs.pop_back();
  };
  std::visit(Overloaded{
                 [&](const Created& fact) {
                   if (!logged_processes.empty()) fail("the job is created a second time");
                   created = fact;
                   attempts[0].started_at = created_at = entry.time;
                 },
                 [&](const Planned& fact) {
                   for (const Listed& process : fact.processes) {
                     if (process.host >= created.hosts.size())
                       fail("{} is on no host of the job", process.name);
                   }
                   planned = fact;
                   std::set known(logged_processes.begin(), logged_processes.end());
                   for (const Listed& process : fact.processes) {
                     if (known.insert(process.name).second)
                       logged_processes.push_back(process.name);
                   }
                 },
                 [&](const Addressed& fact) {
                   addresses = fact.addresses;
                   choices = fact.choices;
                 },
                 [&](const ProcessStarted& fact) {
                   pids[fact.process] = fact.pid;
                   any_started = true;
                 },
                 [&](const Restarted& fact) {
                   attempts.back().verdict = fact.verdict;
                   attempts.push_back({.started_at = entry.time});
                   change_hosts(*this, fact);
                   for (const HostSpec& host : created.hosts) cleared.erase(host.number);
                   pids.clear();
                   exits.clear();
                 },
                 [&](BarrierOpened) {
                   if (!barrier_at) barrier_at = entry.time;
                   attempts.back().opened = true;
                 },
                 [&](FirstStep) {
                   if (!first_step_at) first_step_at = entry.time;
                   attempts.back().first_step_at = entry.time;
                 },
                 [&](const Checkpointed& fact) { checkpoint = fact; },
                 [&](const Resumed& fact) {
                   attempts.back().resumed_step = fact.step;
                   forget_epochs_after(fact.epochs);
                 },
                 [&](const EpochDone& fact) {
                   forget_epochs_after(fact.epoch - 1);
                   epochs.push_back(fact);
                 },
                 [&](const MetricsReported& fact) {
                   for (const auto& [name, step, value] : fact.values) {
                     auto& by_step = reported[name];  // An earlier attempt may have come further.
                     by_step.erase(by_step.upper_bound(step), by_step.end());
                     by_step[step] = value;
                   }
                 },
                 [&](const OutputsFetched& fact) {
                   outputs = {.files = outputs.files + fact.files, .complete = fact.complete};
                 },
                 [](const MemoryHeld&) {},
                 [&](const ProcessExited& fact) { exits[fact.process] = fact; },
                 [&](const Warned& fact) { warnings.push_back(fact.text); },
                 [&](const HostCleared& fact) {
                   cleared.insert(fact.host);
                   dirty.erase(fact.host);
                 },
                 [&](const HostDirty& fact) { dirty.insert(fact.host); },
                 [&](const Ended& fact) {
                   ended = fact;
                   attempts.back().verdict = fact.verdict;
                 },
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
    } else if (is_cleared(process.listed.host)) {
      process.state = "exited";
    } else if (over()) {
      process.state = "lost";
    } else {
      const char* alive = attempts.back().opened ? "running" : "starting";
      process.state = process.live.stopped ? "stopped" : alive;
      continue;
    }
    process.live = {.step = process.live.step, .peak_memory = process.live.peak_memory};
  }
  return all;
}

std::vector<HostSpec> Status::all_hosts() const {
  std::vector<HostSpec> all = created.hosts;
  all.insert(all.end(), replaced.begin(), replaced.end());
  return all;
}

std::vector<HostSpec> Status::uncleared_hosts() const {
  std::vector<HostSpec> all = all_hosts();
  std::erase_if(all, [&](const HostSpec& host) { return !in_doubt(host); });
  return all;
}

}  // namespace drover::launcher
