#include "launcher/workload/torchrun.hpp"

#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/plan/fingerprint.hpp"
#include "launcher/plan/orders.hpp"
#include "launcher/plan/variables.hpp"

namespace drover::launcher {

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
  variables.set("TORCHELASTIC_MAX_RESTARTS", plan.config().restarts);
  // PyTorch's default: a failed collective ends the process. With torchrun's 1 it is aborted first,
  // and the script may run on for a moment with wrong sums.
  variables.suggest("TORCH_NCCL_ASYNC_ERROR_HANDLING", 3);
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

Fingerprint TorchrunWorkload::fingerprint(const JobSpec& spec) const {
  const Config& config = spec.config;
  std::string edits;
  for (const protocol::EnvironmentEdit& edit : config.environment)
    edits += strf("{}={}\n", edit.name, edit.value);
  return {{job_kind_key, "command"},
          {"command.run", command_.shell ? command_.argv.back() : join(command_.argv, " ")},
          {"job.workspace", config.workspace},
          // Hashed, since they may hold secrets.
          {"env.hash", hash_bytes(edits)},
          {"job.setup.hash", hash_bytes(config.setup)}};
}

void TorchrunWorkload::prepare(const Plan& /*plan*/, size_t /*host*/,
                               protocol::Prepare& order) const {
  order.workspace_required = order.has_outputs = true;
  order.programs = programs_of(command_);
}

void TorchrunWorkload::specify(const StartContext& start, protocol::ProcessSpec& spec,
                               Variables& variables) const {
  const auto& [plan, identity, sites, nccl_rung] = start;
  const PlannedProcess& process = plan.processes[spec.process];
  spec.argv = command_.argv;
  const std::string& interface = sites[process.host].data.name;
  variables.suggest("GLOO_SOCKET_IFNAME", interface);
  variables.suggest("TP_SOCKET_IFNAME", interface);  // For torch.distributed.rpc.
  variables.suggest("NCCL_SOCKET_IFNAME", "=" + interface);
  variables.suggest("PYTHONUNBUFFERED", 1);
  if (const auto& checkpoint_dirs = sites[process.host].prepared.checkpoint_dirs;
      !checkpoint_dirs.empty()) {
    variables.set("DROVER_JOB_DIR", checkpoint_dirs[0]);
  }
  if (process.role == protocol::Role::after) {
    spec.argv = command_.after;
    variables.set("RANK", process.host);
    variables.set("WORLD_SIZE", plan.hosts.size());
    return;
  }
  if (process.role == protocol::Role::trainer) {
    add_torch_variables(variables, plan, identity, sites[0], process);
    if (command_.local_rank_flag) {
      spec.argv.push_back(
          strf("--local-rank={}", process.number - plan.hosts[process.host].ranks.begin));
    }
  }
}

}  // namespace drover::launcher
