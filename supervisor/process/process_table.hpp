#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/procfs.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {

/// One process in the supervisor's tree.
struct TreeProcess {
  ProcessStat stat;
  /// The planned process that this is, or descends from; none if unknown.
  std::optional<size_t> owner;
  std::string command;
  ResidentMemory resident;
  uint64_t gpu_memory = 0;

  /// The last exact reading of the process's share of memory, and how much was anonymous then.
  std::optional<uint64_t> proportional;
  uint64_t anonymous_then = 0;
  Instant measured;

  /// A page that N processes share counts as 1/N.
  uint64_t memory() const;
  protocol::Descendant describe() const;
};

/// Tracks the processes in the supervisor's tree, and the planned process that each belongs to.
class ProcessTable {
 public:
  explicit ProcessTable(ProcFs proc) : proc_(std::move(proc)) {}

  /// Registers a process that the supervisor has started, and that therefore leads a session.
  void adopt(pid_t pid, size_t owner);
  void reassign(pid_t pid, size_t owner) { processes_.at(pid).owner = owner; }
  /// Reads the tree again. Returns the processes that have ended since: those that are gone, and
  /// zombies, whose status is known.
  std::vector<TreeProcess> update();
  /// Takes out a process that the supervisor has reaped.
  std::optional<TreeProcess> remove(pid_t pid);
  /// Refreshes the oldest exact readings of memory, as far as 0.2% of a core allows.
  void measure(Instant now);
  void set_gpu_memory(const std::map<pid_t, uint64_t>& used);

  const std::map<pid_t, TreeProcess>& tree_processes() const { return processes_; }
  std::vector<ProcessStat> stats() const;

 private:
  ProcFs proc_;
  std::map<pid_t, TreeProcess> processes_;
  std::map<pid_t, size_t> sessions_;  ///< Each planned process leads one.
  Instant next_measure_;
};

}  // namespace drover::supervisor
