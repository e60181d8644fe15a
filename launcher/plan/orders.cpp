#include "launcher/plan/orders.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "launcher/plan/command.hpp"
#include "launcher/plan/gpus.hpp"

namespace drover {
namespace {

void add_nccl_variables(Variables& variables, const Site& site, size_t rung) {
  variables.suggest("NCCL_SOCKET_IFNAME", "=" + site.data.name);
  // c10d's own watch over NCCL would end a slow job, and hold up a failed one for minutes.
  for (const char* name : {"TORCH_NCCL_ENABLE_MONITORING", "TORCH_NCCL_DUMP_ON_TIMEOUT",
                           "TORCH_NCCL_PROPAGATE_ERROR", "TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"}) {
    variables.set(name, 0);
  }
  for (const std::string& name : nccl_ladder().at(rung)) variables.set(name.c_str(), 1);
}

/// As the host has it, with what it needs to find its libraries there.
std::string place_program(const Plan& plan, const Site& site, Role role, Variables& variables) {
  const RuntimeBuild& runtime = plan.runtime;
  const Stock* stock = site.prepared.stock("runtime");
  const bool copied = stock != nullptr && runtime.cargo && stock->is_copy();
  const fs::path program =
      copied ? stock->locate(*runtime.cargo, runtime.program(role)) : runtime.program(role);
  if (runtime.program(role) != runtime.own_trainer) return program;

  // Its rpath may lead to the environment that it was built in.
  const fs::path prefix =
      copied ? fs::path(stock->path) : fs::path(runtime.directory).parent_path();
  const fs::path own = copied ? program.parent_path() : prefix / "lib";
  variables.edits.push_back(
      {.name = "LD_LIBRARY_PATH",
       .value = strf("{}:{}", own.native(), (prefix / RuntimeBuild::library_folder).native()),
       .how = EnvironmentEdit::How::prepend});
  return program;
}

std::string stock_path(const Site& site, std::string_view kind) {
  const Stock* stock = site.prepared.stock(kind);
  return stock == nullptr ? "" : stock->path;
}

/// The last of the files describes the others.
Cargo indexed_cargo(std::string kind, const fs::path& directory, std::span<const CargoFile> files) {
  Cargo cargo{.kind = std::move(kind), .path = directory, .key = files.back().hash};
  for (const auto& [name, size, hash] : files) {
    cargo.files.push_back({.source = directory / name, .name = name, .size = size, .hash = hash});
  }
  cargo.files.back().kind = Parcel::Kind::index;
  return cargo;
}

Cargo graph_needs(const Plan& plan, size_t host) {
  std::vector<CargoFile> files;
  const Range parts = plan.hosts[host].parts;
  for (int part = parts.begin; part < parts.end; ++part) {
    for (const auto& [array, spec] : plan.graph.parts[part].arrays) {
      files.push_back(
          {.name = array_path("", part, array), .size = spec.bytes(), .hash = spec.checksum});
    }
  }
  files.push_back(
      {.name = manifest_path(""), .size = plan.graph.file_bytes, .hash = plan.graph.file_hash});
  return indexed_cargo("graph", plan.config.graph, files);
}

Cargo model_needs(const Plan& plan, const Inference& inference, size_t host) {
  const std::vector<CargoFile>& all = inference.files;
  std::vector<CargoFile> files{all.front()};
  if (const Range parts = plan.hosts[host].parts; plan.config.train.embedding_dim > 0) {
    files.insert(files.end(), all.begin() + 1 + parts.begin, all.begin() + 1 + parts.end);
  }
  files.push_back(all.back());
  return indexed_cargo("model", inference.model_path, files);
}

ProcessSpec specify(const Plan& plan, const Identity& identity, std::span<const Site> sites,
                    size_t index, size_t rung) {
  const PlannedProcess& process = plan.processes[index];
  const size_t host = process.host;
  ProcessSpec spec{.process = index, .name = process.name, .runtime = plan.bundled()};
  Variables variables;
  variables.set("DROVER_JOB", identity.job);
  variables.set("DROVER_HOST", plan.host_name(host));
  variables.set("DROVER_PROCESS", process.name);
  if (plan.bundled() || plan.config.threads || plan.config.hosts[host].threads) {
    variables.set("OMP_NUM_THREADS", plan.hosts[host].threads);
  } else {
    variables.suggest("OMP_NUM_THREADS", plan.hosts[host].threads);
  }
  if (!plan.bundled()) {
    specify_command(plan, identity, sites, spec, variables);
  } else {
    spec.argv = {place_program(plan, sites[host], process.role, variables)};
    if (plan.config.train.on_gpus) add_nccl_variables(variables, sites[host], rung);
    spec.buffers = {
        {"tables"}, {"cache"}, {"embeddings", plan.hosts[host].disk_backlog.has_value()}};
    if (process.role != Role::server) spec.buffers.push_back({strf("ring-{}", process.number)});
  }
  spec.environment = std::move(variables.edits);
  return spec;
}

}  // namespace

std::string probe_token(const Identity& identity, size_t host) {
  return strf("drover {} {}", identity.job, host);
}

bool on_one_machine(const Plan& plan) {
  return plan.hosts.size() == 1 || plan.config.access.transport == Transport::local;
}

int threads_per_trainer(const Plan& plan, size_t host, int cores) {
  // Half the cores are left to samplers and servers, however many there are: the number of
  // threads decides the order of sums, and so the result's last bits.
  const int sharing = on_one_machine(plan) ? plan.ranks() : plan.hosts[host].ranks.size();
  return plan.config.hosts[host].threads.value_or(
      plan.config.threads.value_or(std::max(cores / sharing / 2, 1)));
}

std::vector<Cargo> cargo_for(const Plan& plan, size_t host) {
  if (!plan.bundled()) return {};
  std::vector<Cargo> cargo{graph_needs(plan, host)};
  if (plan.inference) cargo.push_back(model_needs(plan, *plan.inference, host));
  if (plan.runtime.cargo) cargo.push_back(*plan.runtime.cargo);
  return cargo;
}

Prepare prepare_order(const Plan& plan, const Identity& identity, size_t host) {
  const Config& config = plan.config;
  Prepare order{.workspace = config.workspace,
                .workspace_required = !plan.bundled(),
                .setup = config.setup,
                .environment = config.environment,
                .probe_token = on_one_machine(plan) ? "" : probe_token(identity, host),
                .setup_timeout = config.timeouts.rendezvous,
                .host_timeout = config.timeouts.host,
                .stop_timeout = config.timeouts.stop};
  order.restartable = config.restarts > 0;
  if (!plan.inference) {
    order.stores = plan.lineage.earlier;
    order.stores.insert(order.stores.begin(), plan.lineage.store(identity.job));
  }
  if (config.command) {
    prepare_command(plan, host, order);
  } else {
    if (!plan.runtime.platform.loader.empty()) order.platform = plan.runtime.platform;
    for (const Role role : {Role::server, Role::trainer, Role::sampler}) {
      if (!plan.runtime.cargo) order.programs.push_back(plan.runtime.program(role));
    }
    order.cargo = cargo_for(plan, host);
    if (config.device != DeviceChoice::cpu) {
      order.gpu_survey = {plan.runtime.bundled(Role::trainer), "--gpus"};
    }
    order.gpus_required = config.device == DeviceChoice::cuda;
  }
  return order;
}

Watch watch_order(std::span<const Site> sites) {
  Watch order;
  for (const Site& site : sites) {
    for (const Interface& interface : site.prepared.interfaces) {
      order.job_addresses.insert(interface.address);
    }
  }
  return order;
}

Start start_order(const Plan& plan, const Identity& identity, std::span<const Site> sites,
                  size_t host, size_t rung) {
  Start order{.servers = server_endpoints(plan)};
  for (const PlannedProcess& process :
       std::ranges::equal_range(plan.processes, host, {}, &PlannedProcess::host)) {
    if (process.role == Role::after) continue;
    order.processes.push_back(
        specify(plan, identity, sites, &process - plan.processes.data(), rung));
  }
  return order;
}

Start after_order(const Plan& plan, const Identity& identity, std::span<const Site> sites,
                  size_t host) {
  const size_t process = plan.by_name.at(process_name(Role::after, static_cast<int>(host)));
  return {.processes = {specify(plan, identity, sites, process, 0)}};
}

Assignment assignment(const Plan& plan, const Identity& identity, std::span<const Site> sites,
                      size_t process) {
  const PlannedProcess& planned = plan.processes[process];
  const Site& site = sites[planned.host];
  const fs::path scratch = fs::path(site.prepared.directory).parent_path().parent_path();
  return {.host = static_cast<int>(planned.host),
          .number = planned.number,
          .sampler = planned.sampler,

          .gpu = plan.config.train.on_gpus
                     ? std::optional(gpu_of_rank(plan, planned.host, planned.number))
                     : std::nullopt,
          .address = site.data.address,
          .graph_path = stock_path(site, "graph"),
          .model_path = stock_path(site, "model"),
          .results_path = strf("{}/{}", site.prepared.directory, results_directory),
          .outgoing_path = scratch / outgoing_directory / identity.job,
          .kept_path = scratch / kept_directory / identity.job,
          .stores = site.prepared.stores};
}

Briefing briefing(const Plan& plan, const Identity& identity) {
  // Each attempt has a secret of its own, so that no server answers a process of an earlier one.
  Briefing all{.secret = strf("{}-{}", identity.secret, identity.attempt),
               .graph_id = plan.graph.id,
               .library_hash = plan.runtime.library_hash,
               .hosts = plan.hosts,
               .samplers = plan.config.samplers,
               .train = plan.config.train,
               .generation = plan.lineage.attempts_before + identity.attempt,
               .saved_step = plan.lineage.saved_step};
  for (const HostSpec& host : plan.config.hosts) all.host_names.push_back(host.name);
  if (plan.inference) all.predict = plan.inference->spec;
  if (all.predict && !all.predict->shard_directory.empty()) {
    all.predict->shard_directory += "/" + identity.job;
  }
  return all;
}

}  // namespace drover
