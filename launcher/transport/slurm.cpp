// The `slurm` transport: a step of the allocation for each stream.

#include <algorithm>

#include "base/text.hpp"
#include "launcher/transport/subprocess.hpp"
#include "launcher/transport/transports.hpp"

namespace drover::launcher {
namespace {

/// srun's exit code does not tell the script's own from a step that never ran or was cut off.
constexpr std::string_view exit_mark = "drover-step-exit ";

/// The number of GPUs that the allocation has on a node, from `scontrol show job --details`, which
/// has lines such as "Nodes=gpu[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:a100:2(IDX:0,3),nic:1".
int gpus_on(const std::string& node, std::string_view details) {
  int gpus = 0;
  for (const std::string_view line : lines(details)) {
    const auto fields = words(line);
    if (fields.size() < 2 || !fields[0].starts_with("Nodes=") ||
        !fields.back().starts_with("GRES=") ||
        std::ranges::count(parse_hosts(fields[0].substr(6)), node, &HostSpec::address) == 0) {
      continue;
    }
    for (std::string_view resource : split(fields.back().substr(5), ',')) {
      if (!resource.starts_with("gpu:")) continue;
      resource = resource.substr(0, resource.find('('));
      gpus += parse_number<int>(resource.substr(resource.rfind(':') + 1)).value_or(0);
    }
  }
  return gpus;
}

/// A step that asks for no GPUs copies the job's request, which may be per task or for all nodes.
std::string gpu_option(const std::string& node, std::string_view details) {
  const int gpus = gpus_on(node, details);
  if (gpus == 0) return "";
  // Under --gpus, Slurm refuses --gres on a node that has more than its even share.
  return strf("{}{}", contains(details, "TresPerJob=") ? "--gpus=" : "--gres=gpu:", gpus);
}

Spawn step(const std::string& job, const std::string& node, const std::string& gpu_option,
           const std::string& script) {
  Spawn request{.argv = {"srun", "--jobid=" + job, "--overlap", "--unbuffered", "--nodes=1",
                         "--ntasks=1", "--nodelist=" + node, "--job-name=drover", "--quiet",
                         "--mpi=none", "--cpu-bind=none", "--export=ALL", "--chdir=/"}};
  if (!gpu_option.empty()) request.argv.push_back(gpu_option);
  request.argv.insert(request.argv.end(),
                      {"/bin/sh", "-c",
                       strf(R"(trap : TERM USR1 USR2; ({}); echo "{}$?" >&2)", script, exit_mark)});
  // These variables are for the user's own steps. Ours is one task with all of the node's share.
  for (const char* name :
       {"SLURM_NTASKS_PER_NODE", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES",
        "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_TRES_PER_TASK",
        "SLURM_TRES_BIND", "SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_NODE",
        "SLURM_GPUS_PER_SOCKET", "SLURM_GPU_BIND", "SLURM_LABELIO", "SLURM_STDINMODE",
        "SLURM_STDOUTMODE", "SLURM_STDERRMODE", "CUDA_VISIBLE_DEVICES"}) {
    request.environment.erase(name);
  }
  return request;
}

void tidy(Ending& ending) {
  const size_t mark = ending.errors.rfind(exit_mark);
  ending.status.reset();
  if (mark == std::string::npos) return;
  const std::string_view rest = std::string_view(ending.errors).substr(mark + exit_mark.size());
  ending.status =
      ExitStatus{.code = parse_number<int>(rest.substr(0, rest.find_first_of("\r\n"))).value_or(1)};
  ending.errors.erase(mark);
}

}  // namespace

Task<std::shared_ptr<Connection>> connect_with_srun(Loop& loop, SharedQueries& queries,
                                                    Access access, HostSpec host,
                                                    Duration patience) {
  const std::vector<std::string> argv{"scontrol", "--details", "show", "job", access.slurm_job};
  const Answer details = co_await queries.ask(argv, 3 * patience);
  if (!details.success()) {
    throw HostError(protocol::Cause::unreachable,
                    strf("Slurm does not describe its job {}: {}", access.slurm_job,
                         trim(details.ending.errors)),
                    "check that `scontrol show job` works here");
  }
  const std::string gpus = gpu_option(host.address, details.output);
  co_return std::make_shared<ProgramConnection>(
      loop,
      [job = access.slurm_job, node = host.address, gpus](const std::string& script) {
        return step(job, node, gpus, script);
      },
      tidy);
}

Task<bool> swept_by_scheduler(Loop& loop, Access access) {
  if (access.transport != Transport::slurm) co_return false;
  const std::vector<std::string> argv{"squeue", "--noheader", "--format=%T",
                                      "--jobs=" + access.slurm_job};
  const Answer state = co_await query(loop, argv, 10s);
  co_return (state.success() && !contains(state.output, "RUNNING") &&
             !contains(state.output, "SUSPENDED")) ||
      contains(state.ending.errors, "Invalid job id");
}

}  // namespace drover::launcher
