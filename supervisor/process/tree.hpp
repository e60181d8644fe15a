#pragma once

// This process's descendants. It is a subreaper, so none of them can leave the tree.

#include <span>
#include <vector>

#include "base/procfs.hpp"

namespace drover::supervisor {

void become_subreaper();

/// Signals the processes by group, which also reaches a child that is being forked just then.
void signal_all(std::span<const ProcessStat> processes, int signal);

struct Reaped {
  pid_t pid = 0;
  ExitStatus status;
  uint64_t peak_resident = 0;
};

struct ReapedProcesses {
  std::vector<Reaped> reaped;
  bool tree_empty = false;
};

/// Collects every child that has ended, without waiting.
ReapedProcesses reap();

}  // namespace drover::supervisor
