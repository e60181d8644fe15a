#include "launcher/job/attempt.hpp"

#include "launcher/diagnosis/wait_graph.hpp"

namespace drover::launcher {

void Attempt::excuse_paths() {
  std::set<size_t> gone;
  for (const Hangup& hangup : evidence().all<Hangup>()) gone.insert(hangup.host);
  for (const SupervisorExit& supervisor_exit : evidence().all<SupervisorExit>())
    gone.insert(supervisor_exit.host);
  for (const Silence& silence : evidence().all<Silence>()) gone.insert(silence.host);
  std::erase_if(incidents, [&](const Incident& incident) {
    const auto* path = std::get_if<BrokenPath>(&incident);
    return path != nullptr && (gone.contains(path->from) || gone.contains(path->to.host));
  });
}

std::vector<LiveProcess> Attempt::live() const {
  std::vector<LiveProcess> all;
  for (size_t index = 0; index < plan.processes.size(); ++index) {
    LiveProcess& process = all.emplace_back(LiveProcess{.arrived = barrier.has_arrived(index),
                                                        .straggler = forecast.is_straggler(index)});
    const protocol::ProcessSnapshot* snapshot = watchdog.snapshot(index);
    if (snapshot == nullptr) continue;
    process.stopped = snapshot->state == 'T';
    if (plan.processes[index].role != protocol::Role::server) process.step = snapshot->step;
    process.doing = describe_doing(plan, *snapshot);
    process.cpu = snapshot->cpu;
    for (const int server : plan.processes[index].role == protocol::Role::server
                                ? std::vector<int>()
                                : snapshot->servers) {
      process.connected_to.push_back(protocol::process_name(protocol::Role::server, server));
    }
    process.gpu_memory = snapshot->gpu_memory;
    process.memory = snapshot->memory;
    process.peak_memory = snapshot->peak_memory;
  }
  return all;
}

Planned listing(const Plan& plan) {
  Planned planned{.clients = plan.clients()};
  for (const PlannedProcess& process : plan.processes) {
    planned.processes.push_back({.name = process.name, .role = process.role, .host = process.host});
  }
  return planned;
}

}  // namespace drover::launcher
