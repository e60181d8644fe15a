// The `slurm` transport: a step of the allocation for each stream.

#include "base/text.hpp"
#include "launcher/transport/subprocess.hpp"
#include "launcher/transport/transports.hpp"

namespace drover {
namespace {

/// srun's exit code does not tell the script's own from a step that never ran or was cut off.
constexpr std::string_view exit_mark = "drover-step-exit ";

Spawn step(const std::string& job, const std::string& node, const std::string& script) {
  Spawn request{.argv = {"srun", "--jobid=" + job, "--overlap", "--unbuffered", "--nodes=1",
                         "--ntasks=1", "--nodelist=" + node, "--job-name=drover", "--quiet",
                         "--mpi=none", "--cpu-bind=none", "--export=ALL", "--chdir=/", "/bin/sh",
                         "-c", strf(R"(trap : TERM; ({}); echo "{}$?" >&2)", script, exit_mark)}};
  // These are about the user's own steps. Ours is one task that has all of the node's share.
  for (const char* name :
       {"SLURM_NTASKS_PER_NODE", "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK",
        "SLURM_GPUS_PER_TASK", "SLURM_LABELIO", "SLURM_STDINMODE", "SLURM_STDOUTMODE",
        "SLURM_STDERRMODE", "CUDA_VISIBLE_DEVICES"}) {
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

std::shared_ptr<Connection> connect_with_srun(Loop& loop, const Access& access,
                                              const HostSpec& host) {
  return std::make_shared<ProgramConnection>(
      loop,
      [job = access.slurm_job, node = host.address](const std::string& script) {
        return step(job, node, script);
      },
      tidy);
}

Task<bool> swept_by_scheduler(Loop& loop, Access access) {
  if (access.transport != Transport::slurm) co_return false;
  try {
    Subprocess query(loop,
                     {.argv = {"squeue", "--noheader", "--format=%T", "--jobs=" + access.slurm_job},
                      .new_session = true,
                      .die_with_parent = true});
    Alarm deadline(loop);
    deadline.set(10s, [&] { query.close(); });
    const std::string state = co_await read_all(query);
    const Ending ending = co_await query.wait();
    co_return (ending.status && ending.status->success() && !contains(state, "RUNNING") &&
               !contains(state, "SUSPENDED")) ||
        contains(ending.errors, "Invalid job id");
  } catch (const Error&) {
    co_return false;
  }
}

}  // namespace drover
