#include "launcher/diagnosis/wait_graph.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

/// The name of the process that the snapshot waits for; empty if it names none.
std::string awaited_peer(const Plan& plan, const protocol::ProcessSnapshot& snapshot) {
  const int rank = plan.processes[snapshot.process].number;
  const int peer = snapshot.doing.peer;
  switch (snapshot.doing.activity) {
    case protocol::Activity::awaiting_batch:
    case protocol::Activity::awaiting_turn:
    case protocol::Activity::awaiting_listed:
      return plan.samplers > 0 ? protocol::process_name(protocol::Role::sampler, rank, peer) : "";
    case protocol::Activity::awaiting_room:
      return plan.samplers > 0 ? protocol::process_name(protocol::Role::trainer, rank) : "";
    case protocol::Activity::awaiting_server:
      return protocol::process_name(protocol::Role::server, peer);
    case protocol::Activity::awaiting_probe:
    case protocol::Activity::awaiting_piece:
      return protocol::process_name(protocol::Role::trainer, peer);
    default:
      return "";
  }
}

/// Whether the peer has already done what the waiter waits for, which shows that the waiter is
/// frozen.
bool wait_is_over(const protocol::ProcessSnapshot& waiter, const protocol::ProcessSnapshot& peer) {
  switch (waiter.doing.activity) {
    case protocol::Activity::awaiting_batch:
    case protocol::Activity::awaiting_turn:
      return peer.step > waiter.step;
    case protocol::Activity::awaiting_room:
      return peer.step >= waiter.step && peer.doing.activity == protocol::Activity::awaiting_batch;
    default:
      return false;
  }
}

bool shows_connections(const Plan& plan, size_t process) {
  return plan.processes[process].traits.readiness == ProcessTraits::Readiness::connected;
}

std::string describe_connections(const Plan& plan, const protocol::ProcessSnapshot& snapshot) {
  if (plan.processes[snapshot.process].role == protocol::Role::server) {
    return snapshot.servers.empty() ? "not listening" : "listening";
  }
  if (snapshot.servers.empty()) return "connected to no server";
  std::vector<std::string> lacking;
  for (int server = 0; server < plan.hosts.back().servers.end; ++server) {
    if (!std::ranges::binary_search(snapshot.servers, server)) {
      lacking.push_back(protocol::process_name(protocol::Role::server, server));
    }
  }
  return lacking.empty() ? "connected to every server" : "not connected to " + listed(lacking, 3);
}

}  // namespace

std::string describe_doing(const Plan& plan, const protocol::ProcessSnapshot& snapshot) {
  const protocol::Activity activity = snapshot.doing.activity;
  if (activity == protocol::Activity::unknown) {
    return snapshot.note.empty() && shows_connections(plan, snapshot.process)
               ? describe_connections(plan, snapshot)
               : printable(snapshot.note);
  }
  if (activity > protocol::Activity::joining_group) {
    return strf("in {} #{}", name(activity), snapshot.collectives);
  }
  const std::string peer = awaited_peer(plan, snapshot);
  return peer.empty() ? std::string(name(activity)) : strf("{} ({})", name(activity), peer);
}

std::string describe_state(const protocol::ProcessSnapshot& snapshot) {
  const char* state = "sleeping";
  if (snapshot.state == 'T') {
    state = "stopped";
  } else if (snapshot.state == 't') {
    state = "held by a debugger";
  } else if (snapshot.state == 'D') {
    state = "blocked on a disk or a device";
  } else if (snapshot.state == 'R' || snapshot.cpu > 0.2) {
    state = "running";
  }
  return strf("{}, {:.0f}% CPU", state, 100 * snapshot.cpu);
}

WaitGraph::WaitGraph(const Plan& plan, std::span<const protocol::ProcessSnapshot> snapshots)
    : plan_(plan) {
  for (const protocol::ProcessSnapshot& snapshot : snapshots)
    snapshots_[snapshot.process] = snapshot;
}

const WaitGraph::Processes& WaitGraph::awaited_by(size_t process) const {
  const auto found = snapshots_.find(process);
  if (found == snapshots_.end()) return nobody_;
  const protocol::ProcessSnapshot& snapshot = found->second;
  // A frozen process is not held up by the wait that it last reported.
  if (snapshot.state == 'T' || snapshot.state == 't') return nobody_;
  if (const auto peer = plan_.find(awaited_peer(plan_, snapshot))) {
    const auto theirs = snapshots_.find(*peer);
    if (theirs != snapshots_.end() && wait_is_over(snapshot, theirs->second)) return nobody_;
    return single_.try_emplace(*peer, 1, *peer).first->second;
  }
  if (!protocol::is_collective(snapshot.doing.activity)) return nobody_;
  const auto [behind, fresh] = behind_.try_emplace(snapshot.collectives);
  if (!fresh) return behind->second;
  for (const auto& [other, theirs] : snapshots_) {
    if (plan_.processes[other].role != protocol::Role::trainer) continue;
    if (theirs.collectives < snapshot.collectives || theirs.state == 'T' || theirs.state == 't') {
      behind->second.push_back(other);
    }
  }
  return behind->second;
}

std::vector<size_t> WaitGraph::reachable(std::span<const size_t> starts) const {
  std::vector<size_t> found(starts.begin(), starts.end());
  std::set<size_t> seen(starts.begin(), starts.end());
  std::set<const Processes*> followed;
  for (size_t next = 0; next < found.size(); ++next) {
    const Processes& awaited = awaited_by(found[next]);
    if (!followed.insert(&awaited).second) continue;
    for (const size_t other : awaited) {
      if (seen.insert(other).second) found.push_back(other);
    }
  }
  return found;
}

std::vector<size_t> WaitGraph::roots(std::span<const size_t> starts) const {
  std::set<size_t> found;
  std::set<const Processes*> followed;
  for (const size_t process : reachable(starts)) {
    const Processes& awaited = awaited_by(process);
    if (!followed.insert(&awaited).second) continue;
    for (const size_t other : awaited) {
      if (awaited_by(other).empty()) found.insert(other);
    }
  }
  return {found.begin(), found.end()};
}

std::vector<std::string> WaitGraph::describe(std::span<const size_t> starts) const {
  std::vector<std::pair<std::string, Processes>> groups;
  std::map<std::string, size_t> group_of;
  std::map<const Processes*, std::string> names;
  for (const size_t process : reachable(starts)) {
    const auto found = snapshots_.find(process);
    std::string text = shows_connections(plan_, process) ? "not started" : "not yet heard from";
    if (found != snapshots_.end()) {
      const protocol::ProcessSnapshot& snapshot = found->second;
      const Processes& awaited = awaited_by(process);
      std::vector<std::string> clauses;
      if (std::string doing = describe_doing(plan_, snapshot); !doing.empty()) {
        clauses.push_back(std::move(doing));
      }
      if (snapshot.step > 0U && plan_.processes[process].role == protocol::Role::trainer) {
        clauses.push_back(strf("after step {}", snapshot.step.value_or(0)));
      }
      if (awaited.empty()) {
        clauses.push_back(describe_state(snapshot));
      } else if (protocol::is_collective(snapshot.doing.activity)) {
        std::string& theirs = names[&awaited];
        if (theirs.empty()) theirs = plan_.process_names(awaited);
        clauses.push_back("waiting for " + theirs);
      }
      text = join(clauses, ", ");
    }
    const auto [group, fresh] = group_of.try_emplace(text, groups.size());
    if (fresh) groups.emplace_back(text, Processes());
    groups[group->second].second.push_back(process);
  }
  std::vector<std::string> described;
  described.reserve(groups.size());
  for (const auto& [text, members] : groups) {
    described.push_back(
        strf("{}: {}", members.size() == 1 ? plan_.where(members[0]) : plan_.process_names(members),
             text));
  }
  constexpr size_t most = 24;
  if (described.size() > most) {
    described.erase(described.begin() + most / 2, described.end() - most / 2);
  }
  return described;
}

std::optional<size_t> held_up_by_runtime(const Plan& plan,
                                         std::span<const protocol::ProcessSnapshot> snapshots) {
  for (const size_t root :
       WaitGraph(plan, snapshots).roots(plan.in_role(protocol::Role::trainer))) {
    if (plan.processes[root].role != protocol::Role::trainer) return root;
  }
  return std::nullopt;
}

}  // namespace drover::launcher
