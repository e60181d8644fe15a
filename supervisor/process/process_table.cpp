#include "supervisor/process/process_table.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <utility>

namespace drover::supervisor {

uint64_t TreeProcess::memory() const {
  if (!proportional) return resident.total;
  const uint64_t grown = *proportional + resident.anonymous;
  return std::min(resident.total, grown - std::min(grown, anonymous_then));
}

protocol::Descendant TreeProcess::describe() const {
  return {.pid = stat.pid, .command = command, .memory = memory(), .status = stat.status};
}

void ProcessTable::adopt(pid_t pid, size_t owner) {
  sessions_[pid] = owner;
  if (const auto stat = proc_.stat(pid)) processes_[pid] = {.stat = *stat, .owner = owner};
}

std::vector<TreeProcess> ProcessTable::update() {
  std::map<pid_t, TreeProcess> before = std::exchange(processes_, {});
  std::vector<TreeProcess> ended;
  const auto enter = [&](const ProcessStat& stat) {
    if (processes_.contains(stat.pid)) return;
    TreeProcess tree_process;
    if (const auto known = before.find(stat.pid);
        known != before.end() && known->second.stat.start_time == stat.start_time) {
      tree_process = std::move(known->second);
      before.erase(known);
    } else if (const auto parent = processes_.find(stat.parent); parent != processes_.end()) {
      tree_process.owner = parent->second.owner;
    } else if (const auto session = sessions_.find(stat.session); session != sessions_.end()) {
      tree_process.owner = session->second;
    }
    const bool was_dead = tree_process.stat.status.has_value();
    // A forked child takes its new name only when it executes something, and its arguments after.
    if (tree_process.command.empty() || tree_process.command == stat.name ||
        tree_process.stat.name != stat.name) {
      tree_process.command = proc_.command(stat);
    }
    tree_process.stat = stat;
    // A dying process's last real size says more than the 0 that it has now.
    if (!stat.dying) tree_process.resident = proc_.resident(stat.pid);
    if (stat.status && !was_dead) ended.push_back(tree_process);
    processes_.emplace(stat.pid, std::move(tree_process));
  };
  for (const ProcessStat& stat : proc_.descendants(getpid())) enter(stat);

  // The walk can miss a process that is just being handed to a new parent.
  std::vector<ProcessStat> missed;
  for (const auto& [pid, tree_process] : before) {
    const auto stat = proc_.stat(pid);
    if (stat && stat->start_time == tree_process.stat.start_time) {
      missed.push_back(*stat);
    } else if (!stat && kill(pid, 0) == 0) {
      // Reading /proc can fail when memory runs out, which is just when an end must not be missed.
      processes_.emplace(pid, tree_process);
    } else if (!tree_process.stat.status) {
      ended.push_back(tree_process);
    }
  }
  for (const ProcessStat& stat : missed) enter(stat);
  return ended;
}

std::optional<TreeProcess> ProcessTable::remove(pid_t pid) {
  auto node = processes_.extract(pid);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

void ProcessTable::measure(Instant now) {
  std::vector<TreeProcess*> stalest;
  for (auto& [pid, tree_process] : processes_) {
    if (!tree_process.stat.dying) stalest.push_back(&tree_process);
  }
  std::ranges::sort(stalest, {}, &TreeProcess::measured);
  next_measure_ = std::max(next_measure_, now - 2s);
  for (TreeProcess* tree_process : stalest) {
    if (next_measure_ > now) return;
    const std::clock_t cpu_before = std::clock();
    tree_process->proportional = proc_.proportional_memory(tree_process->stat.pid);
    tree_process->anonymous_then = tree_process->resident.anonymous;
    tree_process->measured = now;
    next_measure_ += 500 * std::chrono::microseconds(std::clock() - cpu_before);
  }
}

void ProcessTable::set_gpu_memory(const std::map<pid_t, uint64_t>& used) {
  for (auto& [pid, tree_process] : processes_)
    tree_process.gpu_memory = used.contains(pid) ? used.at(pid) : 0;
}

std::vector<ProcessStat> ProcessTable::stats() const {
  std::vector<ProcessStat> all;
  all.reserve(processes_.size());
  for (const auto& [pid, tree_process] : processes_) all.push_back(tree_process.stat);
  return all;
}

}  // namespace drover::supervisor
