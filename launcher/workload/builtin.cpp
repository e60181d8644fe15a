#include "launcher/workload/builtin.hpp"

#include "base/format.hpp"
#include "catalog/settings.hpp"
#include "launcher/plan/fingerprint.hpp"
#include "launcher/plan/gpus.hpp"
#include "launcher/plan/nccl.hpp"
#include "launcher/plan/orders.hpp"
#include "launcher/plan/variables.hpp"
#include "launcher/workload/graph_runtime.hpp"

namespace drover::launcher {

namespace {

void add_nccl_variables(Variables& variables, const Site& site, const NcclRung& rung) {
  variables.suggest("NCCL_SOCKET_IFNAME", "=" + site.data.name);
  // c10d's own watch over NCCL would end a slow job, and hold up a failed one for minutes.
  for (const char* name : {"TORCH_NCCL_ENABLE_MONITORING", "TORCH_NCCL_DUMP_ON_TIMEOUT",
                           "TORCH_NCCL_PROPAGATE_ERROR", "TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"}) {
    variables.set(name, 0);
  }
  for (const auto& [name, value] : rung.variables) variables.set(name, value);
}

}  // namespace

ProcessTraits BuiltinWorkload::traits(protocol::Role role) const {
  return {.readiness = ProcessTraits::Readiness::gates,
          .has_progress_page = true,
          .saves = role == protocol::Role::trainer && !predicts_};
}

Fingerprint BuiltinWorkload::fingerprint(const JobSpec& spec) const {
  Fingerprint all{{job_kind_key, predicts_ ? prediction_kind : "training"},
                  {graph_id_key, spec.graph.id}};
  for (const catalog::Setting& setting : catalog::settings()) {
    if (setting.resume != catalog::Setting::Resume::ignored && setting.applies(spec.config.train))
      all[strf("train.{}", setting.key)] = setting.field.text(spec.config.train);
  }
  return all;
}

protocol::HostLayout BuiltinWorkload::common_layout(const JobSpec& spec, bool any_gpus) const {
  const Config& config = spec.config;
  const catalog::DeviceChoice device = config.train.device;
  return {.cache_limit = config.cache_bytes.value_or(0),
          .on_gpus = device == catalog::DeviceChoice::cuda ||
                     (device == catalog::DeviceChoice::automatic && any_gpus),
          .staging_bytes = budget::staging_bytes(config.train, spec.graph, spec.sums)};
}

uint64_t BuiltinWorkload::ring_bytes(const Plan& plan) const {
  if (predicts_) return 0;
  const JobSpec& spec = *plan.spec;
  const uint64_t wanted = spec.config.train.ring_size.value_or(budget::default_ring_bytes(
      spec.config.train, spec.graph, spec.sums, plan.samplers,
      plan.on_gpus() ? budget::Gathering::on_gpu : budget::Gathering::on_host));
  return wanted / 64 * 64;
}

budget::Footprint BuiltinWorkload::memory(const Plan& plan, size_t host) const {
  const JobSpec& spec = *plan.spec;
  return budget::footprint(spec.config.train, spec.graph, spec.sums, plan.hosts[host],
                           plan.samplers, plan.ranks());
}

void BuiltinWorkload::prepare(const Plan& plan, size_t host, protocol::Prepare& order) const {
  const RuntimeBuild& runtime = plan.spec->runtime;
  require_runtime(plan, {protocol::Role::server, protocol::Role::trainer, protocol::Role::sampler},
                  order);
  const catalog::DeviceChoice device = plan.config().train.device;
  if (device != catalog::DeviceChoice::cpu)
    order.gpu_survey = {runtime.built_in(protocol::Role::trainer), "--gpus"};
  order.gpus_used = plan.on_gpus() ? gpu_of_rank(plan, host, plan.hosts[host].ranks.end) : 0;
  order.gpus_required = device == catalog::DeviceChoice::cuda;
}

void BuiltinWorkload::specify(const StartContext& start, protocol::ProcessSpec& spec,
                              Variables& variables) const {
  const PlannedProcess& process = start.plan.processes[spec.process];
  const protocol::HostLayout& layout = start.plan.hosts[process.host];
  const Site& site = start.sites[process.host];
  spec.argv = {place_program(start.plan, site, process.role, variables)};
  if (layout.on_gpus)
    add_nccl_variables(variables, site, nccl_ladder(start.plan).at(start.nccl_rung));
  using Kind = protocol::SharedBuffer::Kind;
  spec.buffers = {
      {"tables"}, {"cache"}, {"embeddings", layout.disk_backlog ? Kind::file : Kind::memory}};
  if (process.role != protocol::Role::server)
    spec.buffers.push_back({strf("ring-{}", process.number)});
}

}  // namespace drover::launcher
