#include "supervisor/process/tree.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/error.hpp"
#include "base/units.hpp"

namespace drover::supervisor {

void become_subreaper() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) fail_errno("cannot become a subreaper");
}

void signal_all(std::span<const ProcessStat> processes, int signal) {
  std::set<pid_t> targets;
  for (const ProcessStat& process : processes) {
    // Groups in our own session may have members that are not ours.
    const bool own_group = process.session != getsid(0) && process.group > 1;
    targets.insert(own_group ? -process.group : process.pid);
  }
  for (const pid_t target : targets) kill(target, signal);
}

ReapedProcesses reap() {
  ReapedProcesses reaped_processes;
  for (;;) {
    int status = 0;
    rusage usage{};
    const pid_t pid = wait4(-1, &status, WNOHANG | __WALL, &usage);
    if (pid <= 0) {
      reaped_processes.tree_empty = pid < 0 && errno == ECHILD;
      return reaped_processes;
    }
    reaped_processes.reaped.push_back(
        {.pid = pid,
         .status = ExitStatus::from_wait(status),
         .peak_resident = static_cast<uint64_t>(usage.ru_maxrss) * kib});
  }
}

}  // namespace drover::supervisor
