#include "supervisor/process/census.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <utility>

namespace drover {

uint64_t Member::memory() const {
  if (!proportional) return resident.total;
  const uint64_t grown = *proportional + resident.anonymous;
  return std::min(resident.total, grown - std::min(grown, anonymous_then));
}

Descendant Member::describe() const {
  return {.pid = stat.pid, .command = command, .memory = memory(), .status = stat.status};
}

void Census::adopt(pid_t pid, size_t owner) {
  sessions_[pid] = owner;
  if (const auto stat = proc_.stat(pid)) members_[pid] = {.stat = *stat, .owner = owner};
}

std::vector<Member> Census::update() {
  std::map<pid_t, Member> before = std::exchange(members_, {});
  std::vector<Member> ended;
  const auto enter = [&](const ProcessStat& stat) {
    if (members_.contains(stat.pid)) return;
    Member member;
    if (const auto known = before.find(stat.pid);
        known != before.end() && known->second.stat.start_time == stat.start_time) {
      member = std::move(known->second);
      before.erase(known);
    } else if (const auto parent = members_.find(stat.parent); parent != members_.end()) {
      member.owner = parent->second.owner;
    } else if (const auto session = sessions_.find(stat.session); session != sessions_.end()) {
      member.owner = session->second;
    }
    const bool was_dead = member.stat.status.has_value();
    // A forked child takes its new name only when it executes something, and its arguments after.
    if (member.command.empty() || member.command == stat.name || member.stat.name != stat.name) {
      member.command = proc_.command(stat);
    }
    member.stat = stat;
    // A dying process's last real size says more than the 0 that it has now.
    if (!stat.dying) member.resident = proc_.resident(stat.pid);
    if (stat.status && !was_dead) ended.push_back(member);
    members_.emplace(stat.pid, std::move(member));
  };
  for (const ProcessStat& stat : proc_.descendants(getpid())) enter(stat);

  // The walk can miss a process that is just being handed to a new parent.
  std::vector<ProcessStat> missed;
  for (const auto& [pid, member] : before) {
    const auto stat = proc_.stat(pid);
    if (stat && stat->start_time == member.stat.start_time) {
      missed.push_back(*stat);
    } else if (!member.stat.status) {
      ended.push_back(member);
    }
  }
  for (const ProcessStat& stat : missed) enter(stat);
  return ended;
}

std::optional<Member> Census::remove(pid_t pid) {
  auto node = members_.extract(pid);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

void Census::measure(Instant now) {
  std::vector<Member*> stalest;
  for (auto& [pid, member] : members_) {
    if (!member.stat.dying) stalest.push_back(&member);
  }
  std::ranges::sort(stalest, {}, &Member::measured);
  next_measure_ = std::max(next_measure_, now - 2s);
  for (Member* member : stalest) {
    if (next_measure_ > now) return;
    const std::clock_t cpu_before = std::clock();
    member->proportional = proc_.proportional_memory(member->stat.pid);
    member->anonymous_then = member->resident.anonymous;
    member->measured = now;
    next_measure_ += 500 * std::chrono::microseconds(std::clock() - cpu_before);
  }
}

void Census::set_gpu_memory(const std::map<pid_t, uint64_t>& used) {
  for (auto& [pid, member] : members_) member.gpu_memory = used.contains(pid) ? used.at(pid) : 0;
}

std::vector<ProcessStat> Census::stats() const {
  std::vector<ProcessStat> all;
  all.reserve(members_.size());
  for (const auto& [pid, member] : members_) all.push_back(member.stat);
  return all;
}

}  // namespace drover
