#include "launcher/plan/plan.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launcher/plan/task.hpp"
#include "protocol/footprint.hpp"

namespace drover {

std::string RuntimeBuild::bundled(Role role) const {
  return strf("{}/drover-{}", directory, name(role));
}

std::string RuntimeBuild::program(Role role) const {
  return role == Role::trainer && !own_trainer.empty() ? own_trainer : bundled(role);
}

const Command& Plan::command() const {
  if (!config.command) fail("the job has no command");
  return *config.command;
}

std::string Plan::host_names(std::span<const size_t> some) const {
  std::vector<std::string> names;
  for (const size_t host : some) names.push_back(host_name(host));
  return fold_hosts(names);
}

std::string Plan::where(size_t process) const {
  return strf("{} on {}", processes[process].name, host_name(processes[process].host));
}

std::string Plan::process_names(std::span<const size_t> some) const {
  std::vector<std::string> names;
  for (const size_t process : some) names.push_back(processes[process].name);
  return listed(names, 4);
}

std::vector<size_t> Plan::in_role(Role role) const {
  std::vector<size_t> found;
  for (size_t process = 0; process < processes.size(); ++process) {
    if (processes[process].role == role) found.push_back(process);
  }
  return found;
}

std::optional<size_t> Plan::find(std::string_view name) const {
  const auto found = by_name.find(name);
  return found == by_name.end() ? std::nullopt : std::optional(found->second);
}

void Plan::place(std::span<const int> gpus) {
  hosts.clear();
  processes.clear();
  by_name.clear();
  if (bundled()) {
    const bool present = std::ranges::any_of(gpus, [](int count) { return count > 0; });
    config.train.on_gpus = config.device == DeviceChoice::cuda ||
                           (config.device == DeviceChoice::automatic && present);
    config.train.ring_bytes = inference ? 0
                                        : config.ring_bytes.value_or(default_ring_bytes(
                                              config.train, graph, sums, config.samplers)) /
                                              64 * 64;
  }
  const auto count = static_cast<int>(config.hosts.size());
  const auto parts = static_cast<int>(graph.parts.size());
  HostLayout layout{.cache_limit = config.cache_bytes.value_or(0)};
  const auto advance = [](Range& range, int size) {
    range = {.begin = range.end, .end = range.end + size};
  };
  for (int index = 0; index < count; ++index) {
    const auto host = static_cast<size_t>(index);
    const bool uses_gpus = host < gpus.size() && (!bundled() || config.train.on_gpus);
    const int per_gpu =
        uses_gpus
            ? std::max(gpus[host] / (config.access.transport == Transport::local ? count : 1), 1)
            : 1;
    advance(layout.parts, parts / count + (index < parts % count ? 1 : 0));
    advance(layout.servers, config.servers);
    advance(layout.ranks, config.hosts[host].trainers.value_or(config.trainers.value_or(per_gpu)));
    hosts.push_back(layout);

    const auto add = [&](Role role, int number, int sampler = 0) {
      processes.push_back({.name = process_name(role, number, sampler),
                           .role = role,
                           .host = host,
                           .number = number,
                           .sampler = sampler});
      by_name[processes.back().name] = processes.size() - 1;
    };
    for (int server = layout.servers.begin; server < layout.servers.end; ++server) {
      add(Role::server, server);
    }
    for (int rank = layout.ranks.begin; rank < layout.ranks.end; ++rank) {
      add(Role::trainer, rank);
      for (int sampler = 0; sampler < config.samplers; ++sampler) add(Role::sampler, rank, sampler);
    }
    if (has_after_step()) add(Role::after, index);
  }
}

Plan make_plan(Config config, Manifest graph, RuntimeBuild runtime,
               std::optional<Inference> inference) {
  Plan plan{.config = std::move(config),
            .graph = std::move(graph),
            .runtime = std::move(runtime),
            .inference = std::move(inference)};
  plan.lineage.root = plan.config.checkpoint_dir;
  if (plan.trains()) settle_task(plan.config, plan.graph);
  plan.place({});
  return plan;
}

}  // namespace drover
