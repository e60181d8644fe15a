#include "launcher/plan/orders.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "launcher/plan/artifacts.hpp"
#include "launcher/plan/gpus.hpp"
#include "launcher/plan/variables.hpp"

namespace drover::launcher {
namespace {

std::string staged_path(const Site& site, std::string_view kind) {
  const protocol::Staging* staging = site.prepared.staging(kind);
  return staging == nullptr ? "" : staging->path;
}

protocol::ProcessSpec specify(const StartContext& start, size_t index) {
  const Plan& plan = start.plan;
  const PlannedProcess& process = plan.processes[index];
  const size_t host = process.host;
  protocol::ProcessSpec spec{
      .process = index, .name = process.name, .runtime = process.traits.passes_gates()};
  Variables variables;
  variables.set("DROVER_JOB", start.identity.job);
  variables.set("DROVER_HOST", plan.host_name(host));
  variables.set("DROVER_PROCESS", process.name);
  if (!process.traits.is_user_code || plan.config().threads || plan.machines[host].threads) {
    variables.set("OMP_NUM_THREADS", plan.hosts[host].threads);
  } else {
    variables.suggest("OMP_NUM_THREADS", plan.hosts[host].threads);
  }
  plan.workload().specify(start, spec, variables);
  spec.environment = std::move(variables.edits);
  return spec;
}

}  // namespace

std::string probe_token(const Identity& identity, const HostSpec& host) {
  return strf("drover {} {}", identity.job, host.number);
}

bool on_one_machine(const Plan& plan) {
  return plan.hosts.size() == 1 || plan.config().access.traits().one_machine;
}

int threads_per_trainer(const Plan& plan, size_t host, int cores) {
  // Half the cores are left to samplers and servers, however many there are: the number of
  // threads decides the order of sums, and so the result's last bits.
  const int sharing = on_one_machine(plan) ? plan.ranks() : plan.hosts[host].ranks.size();
  return plan.machines[host].threads.value_or(
      plan.config().threads.value_or(std::max(cores / sharing / 2, 1)));
}

protocol::Prepare prepare_order(const Plan& plan, const Identity& identity, size_t host) {
  const Config& config = plan.config();
  protocol::Prepare order{
      .workspace = config.workspace,
      .sync = config.sync,
      .scripts = plan.spec->scripts,
      .setup = config.setup,
      .environment = config.environment,
      .artifacts = artifacts_for(plan, host),
      .probe_token = on_one_machine(plan) ? "" : probe_token(identity, plan.machines[host]),
      .setup_timeout = config.timeouts.rendezvous,
      .host_timeout = config.timeouts.host,
      .stop_timeout = config.timeouts.stop};
  order.restartable = config.restarts > 0;
  if (!plan.spec->inference) {
    order.checkpoint_dirs = plan.spec->lineage.earlier;
    order.checkpoint_dirs.insert(order.checkpoint_dirs.begin(),
                                 plan.spec->lineage.directory(identity.job));
  }
  plan.workload().prepare(plan, host, order);
  return order;
}

protocol::Watch watch_order(std::span<const Site> sites) {
  protocol::Watch order;
  for (const Site& site : sites) {
    order.job_addresses.insert(site.seen_as.begin(), site.seen_as.end());
    for (const protocol::Interface& interface : site.prepared.interfaces) {
      order.job_addresses.insert(interface.address);
    }
  }
  return order;
}

protocol::Start start_order(const StartContext& start, size_t host) {
  const Plan& plan = start.plan;
  protocol::Start order{.servers = plan.workload().server_endpoints(plan)};
  for (const PlannedProcess& process :
       std::ranges::equal_range(plan.processes, host, {}, &PlannedProcess::host)) {
    if (process.role == protocol::Role::after) continue;
    order.processes.push_back(specify(start, &process - plan.processes.data()));
  }
  return order;
}

protocol::Start after_order(const StartContext& start, size_t host) {
  const size_t process =
      start.plan.by_name.at(protocol::process_name(protocol::Role::after, static_cast<int>(host)));
  return {.processes = {specify(start, process)}};
}

protocol::Assignment assignment(const Plan& plan, const Identity& identity,
                                std::span<const Site> sites, size_t process) {
  const PlannedProcess& planned = plan.processes[process];
  const Site& site = sites[planned.host];
  const fs::path scratch = fs::path(site.prepared.directory).parent_path().parent_path();
  return {.host = static_cast<int>(planned.host),
          .number = planned.number,
          .sampler = planned.sampler,

          .gpu = plan.on_gpus() ? std::optional(gpu_of_rank(plan, planned.host, planned.number))
                                : std::nullopt,
          .address = site.data.address,
          .graph_path = staged_path(site, "graph"),
          .model_path = staged_path(site, "model"),
          .results_path = strf("{}/{}", site.prepared.directory, protocol::results_directory),
          .outgoing_path = scratch / protocol::outgoing_directory / identity.job,
          .kept_path = scratch / protocol::kept_directory / identity.job,
          .checkpoint_dirs = site.prepared.checkpoint_dirs};
}

protocol::JobConfig job_config(const Plan& plan, const Identity& identity,
                               std::span<const Site> sites, std::optional<uint64_t> saved_step) {
  // Each attempt has a secret of its own, so that no server answers a process of an earlier one.
  protocol::JobConfig all{.secret = strf("{}-{}", identity.secret, identity.attempt),
                          .encrypted = plan.config().encrypted,
                          .addresses = watch_order(sites).job_addresses,
                          .graph_id = plan.spec->graph.id,
                          .library_hash = plan.spec->runtime.library_hash,
                          .hosts = plan.hosts,
                          .samplers = plan.samplers,
                          .train = plan.config().train,
                          .generation = plan.spec->lineage.attempts_before + identity.attempt,
                          .saved_step = saved_step};
  for (const HostSpec& host : plan.machines) all.host_names.push_back(host.name);
  if (const auto& model = plan.spec->model) {
    all.model = {.own_graph = model->own_graph};
    for (const protocol::FileEntry& file : model->files) all.model->hashes[file.name] = file.hash;
  }
  if (plan.spec->inference) all.predict = plan.spec->inference->spec;
  if (all.predict && !all.predict->shard_directory.empty()) {
    all.predict->shard_directory += "/" + identity.job;
  }
  return all;
}

}  // namespace drover::launcher
