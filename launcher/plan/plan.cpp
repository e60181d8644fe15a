#include "launcher/plan/plan.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/plan/orders.hpp"

namespace drover::launcher {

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

std::vector<size_t> Plan::in_role(protocol::Role role) const {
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

namespace {

void lay_out(Plan& plan, std::span<const HostResources> resources) {
  const Config& config = plan.config();
  const auto count = static_cast<int>(plan.machines.size());
  const auto parts = static_cast<int>(plan.spec->graph.parts.size());
  protocol::HostLayout layout = plan.workload().common_layout(
      *plan.spec, std::ranges::any_of(resources, [](HostResources host) { return host.gpus > 0; }));
  const auto advance = [](Range& range, int size) {
    range = {.begin = range.end, .end = range.end + size};
  };
  for (int index = 0; index < count; ++index) {
    const auto host = static_cast<size_t>(index);
    const int gpus = host < resources.size() && layout.on_gpus ? resources[host].gpus : 0;
    const int per_gpu = std::max(gpus / (config.access.traits().one_machine ? count : 1), 1);
    advance(layout.parts, parts / count + (index < parts % count ? 1 : 0));
    advance(layout.servers, config.servers);
    advance(layout.ranks, plan.machines[host].trainers.value_or(config.trainers.value_or(per_gpu)));
    plan.hosts.push_back(layout);
  }
}

void set_samplers(Plan& plan, int samplers) {
  plan.samplers = samplers;
  const uint64_t ring_bytes = plan.workload().ring_bytes(plan);
  for (protocol::HostLayout& layout : plan.hosts) layout.ring_bytes = ring_bytes;
}

/// A GPU, or a dozen threads, take a batch in a tenth of the time that a core needs to make it. So
/// samplers get the cores that are left, as long as the job then takes no more than half of the
/// memory.
void add_samplers(Plan& plan, std::span<const HostResources> resources) {
  constexpr int most = 12;
  constexpr int gpu_cores = 3;  // For the forward pass, the backward pass and the copies.
  const auto sharing =
      static_cast<int>(plan.config().access.traits().one_machine ? plan.hosts.size() : 1);
  int samplers = most;
  for (size_t host = 0; host < resources.size(); ++host) {
    protocol::HostLayout& layout = plan.hosts[host];
    layout.threads = threads_per_trainer(plan, host, resources[host].cores);
    const int cores = resources[host].cores / sharing - layout.servers.size();
    const int trainer_cores = plan.on_gpus() ? gpu_cores : layout.threads;
    samplers = std::min(samplers, cores / layout.ranks.size() - trainer_cores);
  }
  set_samplers(plan, std::max(samplers, 1));
  for (size_t host = 0; host < resources.size(); ++host) {
    while (plan.samplers > 1 && plan.needs(host).required() > resources[host].memory / sharing / 2)
      set_samplers(plan, plan.samplers - 1);
  }
}

void list_processes(Plan& plan) {
  for (size_t host = 0; host < plan.hosts.size(); ++host) {
    const protocol::HostLayout& layout = plan.hosts[host];
    const auto add = [&](protocol::Role role, int number, int sampler = 0) {
      plan.processes.push_back({.name = protocol::process_name(role, number, sampler),
                                .role = role,
                                .host = host,
                                .number = number,
                                .sampler = sampler,
                                .traits = plan.workload().traits(role)});
      plan.by_name[plan.processes.back().name] = plan.processes.size() - 1;
    };
    for (int server = layout.servers.begin; server < layout.servers.end; ++server) {
      add(protocol::Role::server, server);
    }
    for (int rank = layout.ranks.begin; rank < layout.ranks.end; ++rank) {
      add(protocol::Role::trainer, rank);
      for (int sampler = 0; sampler < plan.samplers; ++sampler)
        add(protocol::Role::sampler, rank, sampler);
    }
    if (plan.workload().has_after_step()) add(protocol::Role::after, static_cast<int>(host));
  }
}

}  // namespace

Plan place(std::shared_ptr<const JobSpec> spec, std::vector<HostSpec> machines,
           std::span<const HostResources> resources) {
  Plan plan{.spec = std::move(spec), .machines = std::move(machines)};
  lay_out(plan, resources);
  const Config& config = plan.config();
  if (resources.empty() || !plan.workload().has_builtin_trainer()) {
    set_samplers(plan, config.samplers);
  } else if (config.chosen_samplers) {
    set_samplers(plan, *config.chosen_samplers);
  } else {
    add_samplers(plan, resources);
  }
  list_processes(plan);
  return plan;
}

Plan make_plan(JobSpec spec) {
  const auto fixed = std::make_shared<const JobSpec>(std::move(spec));
  return place(fixed, fixed->config.hosts, {});
}

}  // namespace drover::launcher
