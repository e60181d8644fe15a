#include "launcher/workload/dgl.hpp"

#include "base/text.hpp"
#include "launcher/plan/orders.hpp"
#include "launcher/plan/variables.hpp"

namespace drover::launcher {

namespace {

void add_dgl_variables(Variables& variables, const Plan& plan, const Dgl& dgl,
                       const PlannedProcess& process) {
  variables.set("DGL_NUM_SAMPLER", plan.samplers);
  variables.set("DGL_NUM_CLIENT", plan.clients());
  variables.set("DGL_NUM_SERVER", plan.config().servers);
  variables.set("DGL_CONF_PATH", dgl.part_config);
  variables.set("DGL_IP_CONFIG", dgl.ip_config);
  variables.set("DGL_GRAPH_FORMAT", dgl.graph_format);
  if (process.role == protocol::Role::server) {
    variables.set("DGL_ROLE", "server");
    variables.set("DGL_SERVER_ID", process.number);
    variables.set("OMP_NUM_THREADS", dgl.server_threads);
  } else {
    variables.set("DGL_ROLE", "client");
    variables.set("DGL_DIST_MODE", "distributed");
    variables.set("DGL_GROUP_ID", 0);
  }
}

}  // namespace

std::vector<protocol::Endpoint> DglWorkload::server_endpoints(const Plan& plan) const {
  std::vector<protocol::Endpoint> servers;

  for (const protocol::Endpoint& machine : dgl_.machines) {
    for (int server = 0; server < plan.config().servers; ++server) {
      servers.push_back(
          {.address = machine.address, .port = static_cast<uint16_t>(machine.port + server)});
    }
  }
  return servers;
}

void DglWorkload::prepare(const Plan& plan, size_t host, protocol::Prepare& order) const {
  TorchrunWorkload::prepare(plan, host, order);
  const DglPartition::Part& part = dgl_.partition.parts[host];
  const auto servers = server_endpoints(plan);
  const Range own = plan.hosts[host].servers;
  // A server copies its features to /dev/shm, and its graph in another form, which may be smaller.
  protocol::DglResources dgl_resources{
      .ports = {servers.begin() + own.begin, servers.begin() + own.end},
      .conflict_variable = "DGL_ROLE=server",
      .segment_marks = {"-kvdata-", dgl_.partition.graph_name + "_"},
      .shared_files = {{part.graph, 0.5}}};
  order.files = {{.path = dgl_.ip_config, .what = "ip_config", .hash = dgl_.ip_config_hash},
                 {.path = dgl_.part_config, .what = "the partition"},
                 {.path = part.graph, .what = "the partition"}};
  for (const std::string& file : part.features) dgl_resources.shared_files[file] = 1;
  order.dgl_resources = std::move(dgl_resources);
}

void DglWorkload::specify(const StartContext& start, protocol::ProcessSpec& spec,
                          Variables& variables) const {
  const Plan& plan = start.plan;
  const PlannedProcess& process = plan.processes[spec.process];
  if (process.role == protocol::Role::sampler) {
    spec.adoption = {.parent = spec.process - 1 - process.sampler,
                     .mark = "--multiprocessing-fork"};
    return;
  }
  TorchrunWorkload::specify(start, spec, variables);
  if (process.role != protocol::Role::after) add_dgl_variables(variables, plan, dgl_, process);
}

std::optional<protocol::Problem> DglWorkload::check_address(
    size_t host, const protocol::Prepared& prepared) const {
  const std::string& address = dgl_.machines[host].address;
  // DGL looks at the first IPv4 address of each interface.
  std::map<std::string, std::string> firsts;
  for (const protocol::Interface& interface : prepared.interfaces) {
    if (!contains(interface.address, ":")) firsts.try_emplace(interface.name, interface.address);
  }
  std::vector<std::string> seen;
  seen.reserve(firsts.size());
  for (const auto& [name, first] : firsts) seen.push_back(first);
  if (std::ranges::count(seen, address) > 0) return std::nullopt;
  return protocol::Problem{
      .what = strf(
          "ip_config has {}, but DGL would find {} on this host, and take it for the first machine",
          address, listed(seen)),
      .advice = "put each host's own address in ip_config, and not one that is forwarded to it"};
}

}  // namespace drover::launcher
