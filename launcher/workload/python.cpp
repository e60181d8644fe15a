#include "launcher/workload/python.hpp"

#include "launcher/plan/fingerprint.hpp"
#include "launcher/workload/graph_runtime.hpp"
#include "protocol/release.hpp"

namespace drover::launcher {

ProcessTraits PythonWorkload::traits(protocol::Role role) const {
  if (role == protocol::Role::after) return TorchrunWorkload::traits(role);
  const bool is_trainer = role == protocol::Role::trainer;
  return {.readiness = ProcessTraits::Readiness::gates,
          .has_progress_page = true,
          .saves = is_trainer,
          .is_user_code = is_trainer};
}

Fingerprint PythonWorkload::fingerprint(const JobSpec& spec) const {
  Fingerprint all = TorchrunWorkload::fingerprint(spec);
  all[job_kind_key] = "command with a graph";
  all[graph_id_key] = spec.graph.id;
  return all;
}

protocol::HostLayout PythonWorkload::common_layout(const JobSpec& spec, bool any_gpus) const {
  return {.cache_limit = spec.config.cache_bytes.value_or(0), .on_gpus = any_gpus};
}

budget::Footprint PythonWorkload::memory(const Plan& plan, size_t host) const {
  const JobSpec& spec = *plan.spec;
  return budget::footprint(spec.config.train, spec.graph, spec.sums, plan.hosts[host],
                           plan.samplers, plan.ranks());
}

void PythonWorkload::prepare(const Plan& plan, size_t host, protocol::Prepare& order) const {
  TorchrunWorkload::prepare(plan, host, order);
  require_runtime(plan, {protocol::Role::server, protocol::Role::sampler}, order);
}

void PythonWorkload::specify(const StartContext& start, protocol::ProcessSpec& spec,
                             Variables& variables) const {
  using Kind = protocol::SharedBuffer::Kind;
  const Plan& plan = start.plan;
  const PlannedProcess& process = plan.processes[spec.process];
  const Site& site = start.sites[process.host];
  if (process.traits.is_user_code) {
    TorchrunWorkload::specify(start, spec, variables);
    variables.edits.push_back({.name = "PYTHONPATH",
                               .value = place_python_package(plan, site),
                               .how = protocol::EnvironmentEdit::How::prepend});
  } else {
    spec.argv = {place_program(plan, site, process.role, variables)};
  }
  if (process.role == protocol::Role::after) return;

  spec.buffers = {{"tables"}, {"cache"}, {"embeddings"}, {"embeddings-file", Kind::file}};
  const auto link = [&](int sampler) {
    spec.buffers.push_back({strf("link-{}.{}", process.number, sampler), Kind::socket});
  };
  if (process.role == protocol::Role::sampler) link(process.sampler);
  if (process.role != protocol::Role::trainer) return;
  for (int sampler = 0; sampler < plan.samplers; ++sampler) link(sampler);
  spec.handover = true;
  variables.set("DROVER_RELEASE", std::string(protocol::release()));
  variables.set("DROVER_GRAPH", plan.config().graph);
}

}  // namespace drover::launcher
