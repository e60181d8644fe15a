#include "launcher/plan/command.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover {
namespace {

/// Takes the first word off a shell's text, without its quotes. None at anything that would need a
/// shell to understand.
std::optional<std::string> take_word(std::string_view& text) {
  text = trim(text);
  std::string word;
  for (char quote = 0; !text.empty(); text.remove_prefix(1)) {
    const char c = text[0];
    if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
    } else if (quote == 0 && contains(" \t\n;&|", {&c, 1})) {
      break;
    } else if (quote != '\'' && contains(quote == 0 ? "$`\\~*?[(<>{#" : "$`\\", {&c, 1})) {
      return std::nullopt;
    } else {
      word += c;
    }
  }
  return word;
}

/// The interpreter of `cd DIR && NAME=VALUE python3 ...`, and of the simpler forms of that.
std::optional<std::string> leading_program(std::string_view script) {
  bool moved = false;
  while (auto word = take_word(script)) {
    if (*word == "cd") {
      if (!take_word(script)) break;
      script = trim(script);
      script.remove_prefix(std::min(script.find_first_not_of(";&"), script.size()));
      moved = true;
    } else if (*word != "exec" && (!contains(*word, "=") || word->starts_with("PATH="))) {
      // Any other name may be one of the shell's own, or a function.
      const bool certain =
          contains(*word, "/") ? word->starts_with('/') || !moved : word->starts_with("python");
      return certain && !contains(*word, "=") ? word : std::nullopt;
    }
  }
  return std::nullopt;
}

/// What torchrun gives its workers.
void add_torch_variables(Variables& variables, const Plan& plan, const Identity& identity,
                         const Site& first, const PlannedProcess& process) {
  const Range ranks = plan.hosts[process.host].ranks;
  variables.set("RANK", process.number);
  variables.set("LOCAL_RANK", process.number - ranks.begin);
  variables.set("WORLD_SIZE", plan.ranks());
  variables.set("LOCAL_WORLD_SIZE", ranks.size());
  variables.set("GROUP_RANK", process.host);
  variables.set("GROUP_WORLD_SIZE", plan.hosts.size());
  variables.set("ROLE_NAME", "default");
  variables.set("ROLE_RANK", process.number);
  variables.set("ROLE_WORLD_SIZE", plan.ranks());
  variables.set("MASTER_ADDR", first.data.address);
  variables.suggest("MASTER_PORT", first.prepared.free_port);
  variables.set("TORCHELASTIC_RUN_ID", identity.job);
  variables.set("TORCHELASTIC_RESTART_COUNT", identity.restarts);
  variables.set("TORCHELASTIC_MAX_RESTARTS", plan.config.restarts);
  variables.suggest("TORCH_NCCL_ASYNC_ERROR_HANDLING", 1);
}

void add_dgl_variables(Variables& variables, const Plan& plan, const Dgl& dgl,
                       const PlannedProcess& process) {
  variables.set("DGL_NUM_SAMPLER", plan.config.samplers);
  variables.set("DGL_NUM_CLIENT", plan.clients());
  variables.set("DGL_NUM_SERVER", plan.config.servers);
  variables.set("DGL_CONF_PATH", dgl.part_config);
  variables.set("DGL_IP_CONFIG", dgl.ip_config);
  variables.set("DGL_GRAPH_FORMAT", dgl.graph_format);
  if (process.role == Role::server) {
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

std::vector<std::string> programs_of(const Command& command) {
  std::vector<std::string> programs{command.argv[0]};
  if (auto leading = command.shell ? leading_program(command.argv.back()) : std::nullopt) {
    programs.push_back(std::move(*leading));
  }
  if (!command.after.empty() && command.after[0] != programs[0]) {
    programs.push_back(command.after[0]);
  }
  return programs;
}

std::vector<Endpoint> server_endpoints(const Plan& plan) {
  std::vector<Endpoint> servers;
  if (plan.dgl() == nullptr) return servers;
  for (const Endpoint& machine : plan.dgl()->machines) {
    for (int server = 0; server < plan.config.servers; ++server) {
      servers.push_back(
          {.address = machine.address, .port = static_cast<uint16_t>(machine.port + server)});
    }
  }
  return servers;
}

void prepare_command(const Plan& plan, size_t host, Prepare& order) {
  order.programs = programs_of(plan.command());
  const Dgl* dgl = plan.dgl();
  if (dgl == nullptr) return;
  const DglPartition::Part& part = dgl->partition.parts[host];
  const auto servers = server_endpoints(plan);
  const Range own = plan.hosts[host].servers;
  // A server copies its features to /dev/shm, and its graph in another form, which may be smaller.
  Tenancy tenancy{.ports = {servers.begin() + own.begin, servers.begin() + own.end},
                  .rival_variable = "DGL_ROLE=server",
                  .segment_marks = {"-kvdata-", dgl->partition.graph_name + "_"},
                  .shared_files = {{part.graph, 0.5}}};
  order.files = {{.path = dgl->ip_config, .what = "ip_config", .hash = dgl->ip_config_hash},
                 {.path = dgl->part_config, .what = "the partition"},
                 {.path = part.graph, .what = "the partition"}};
  for (const std::string& file : part.features) tenancy.shared_files[file] = 1;
  order.tenancy = std::move(tenancy);
}

void specify_command(const Plan& plan, const Identity& identity, std::span<const Site> sites,
                     ProcessSpec& spec, Variables& variables) {
  const PlannedProcess& process = plan.processes[spec.process];
  if (process.role == Role::sampler) {
    spec.adoption = {.parent = spec.process - 1 - process.sampler,
                     .mark = "--multiprocessing-fork"};
    return;
  }
  spec.argv = plan.command().argv;
  const std::string& interface = sites[process.host].data.name;
  variables.suggest("GLOO_SOCKET_IFNAME", interface);
  variables.suggest("TP_SOCKET_IFNAME", interface);  // For torch.distributed.rpc.
  variables.suggest("NCCL_SOCKET_IFNAME", "=" + interface);
  variables.suggest("PYTHONUNBUFFERED", 1);
  if (const auto& stores = sites[process.host].prepared.stores; !stores.empty()) {
    variables.set("DROVER_JOB_DIR", stores[0]);
  }
  if (process.role == Role::after) {
    spec.argv = plan.command().after;
    variables.set("RANK", process.host);
    variables.set("WORLD_SIZE", plan.hosts.size());
    return;
  }
  if (process.role == Role::trainer) {
    add_torch_variables(variables, plan, identity, sites[0], process);
    if (plan.command().local_rank_flag) {
      spec.argv.push_back(
          strf("--local-rank={}", process.number - plan.hosts[process.host].ranks.begin));
    }
  }
  if (const Dgl* dgl = plan.dgl()) add_dgl_variables(variables, plan, *dgl, process);
}

std::optional<Problem> check_dgl_address(const std::string& address,
                                         const std::vector<Interface>& interfaces) {
  // DGL looks at the first IPv4 address of each interface.
  std::map<std::string, std::string> firsts;
  for (const Interface& interface : interfaces) {
    if (!contains(interface.address, ":")) firsts.try_emplace(interface.name, interface.address);
  }
  std::vector<std::string> seen;
  seen.reserve(firsts.size());
  for (const auto& [name, first] : firsts) seen.push_back(first);
  if (std::ranges::count(seen, address) > 0) return std::nullopt;
  return Problem{
      .what = strf(
          "ip_config has {}, but DGL would find {} on this host, and take it for the first machine",
          address, listed(seen)),
      .advice = "put each host's own address in ip_config, and not one that is forwarded to it"};
}

}  // namespace drover
