#include "launcher/diagnosis/wait_graph.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

/// The name of the process that the snapshot waits for; empty if it names none.
std::string awaited_peer(const Plan& plan, const ProcessSnapshot& sample) {
  const int rank = plan.processes[sample.process].number;
  const int peer = sample.doing.peer;
  switch (sample.doing.activity) {
    case Activity::awaiting_batch:
    case Activity::awaiting_turn:
      return plan.config().samplers > 0 ? process_name(Role::sampler, rank, peer) : "";
    case Activity::awaiting_room:
      return plan.config().samplers > 0 ? process_name(Role::trainer, rank) : "";
    case Activity::awaiting_server:
      return process_name(Role::server, peer);
    case Activity::awaiting_probe:
    case Activity::awaiting_piece:
      return process_name(Role::trainer, peer);
    default:
      return "";
  }
}

/// Whether the peer has already done what the waiter waits for, which shows that the waiter is
/// frozen.
bool wait_is_over(const ProcessSnapshot& waiter, const ProcessSnapshot& peer) {
  switch (waiter.doing.activity) {
    case Activity::awaiting_batch:
    case Activity::awaiting_turn:
      return peer.step > waiter.step;
    case Activity::awaiting_room:
      return peer.step >= waiter.step && peer.doing.activity == Activity::awaiting_batch;
    default:
      return false;
  }
}

bool shows_connections(const Plan& plan, size_t process) {
  return plan.processes[process].traits.readiness == ProcessTraits::Readiness::connected;
}

std::string describe_connections(const Plan& plan, const ProcessSnapshot& sample) {
  if (plan.processes[sample.process].role == Role::server) {
    return sample.servers.empty() ? "not listening" : "listening";
  }
  if (sample.servers.empty()) return "connected to no server";
  std::vector<std::string> lacking;
  for (int server = 0; server < plan.hosts.back().servers.end; ++server) {
    if (!std::ranges::binary_search(sample.servers, server)) {
      lacking.push_back(process_name(Role::server, server));
    }
  }
  return lacking.empty() ? "connected to every server" : "not connected to " + listed(lacking, 3);
}

}  // namespace

std::string describe_doing(const Plan& plan, const ProcessSnapshot& sample) {
  const Activity activity = sample.doing.activity;
  if (activity == Activity::unknown) {
    return sample.note.empty() && shows_connections(plan, sample.process)
               ? describe_connections(plan, sample)
               : printable(sample.note);
  }
  if (activity > Activity::joining_group) {
    return strf("in {} #{}", name(activity), sample.collectives);
  }
  const std::string peer = awaited_peer(plan, sample);
  return peer.empty() ? std::string(name(activity)) : strf("{} ({})", name(activity), peer);
}

std::string describe_state(const ProcessSnapshot& sample) {
  const char* state = "sleeping";
  if (sample.state == 'T') {
    state = "stopped";
  } else if (sample.state == 't') {
    state = "held by a debugger";
  } else if (sample.state == 'D') {
    state = "blocked on a disk or a device";
  } else if (sample.state == 'R' || sample.cpu > 0.2) {
    state = "running";
  }
  return strf("{}, {:.0f}% CPU", state, 100 * sample.cpu);
}

WaitGraph::WaitGraph(const Plan& plan, std::span<const ProcessSnapshot> samples) : plan_(plan) {
  for (const ProcessSnapshot& sample : samples) samples_[sample.process] = sample;
}

const WaitGraph::Processes& WaitGraph::awaited_by(size_t process) const {
  const auto found = samples_.find(process);
  if (found == samples_.end()) return nobody_;
  const ProcessSnapshot& sample = found->second;
  // A frozen process is not held up by the wait that it last reported.
  if (sample.state == 'T' || sample.state == 't') return nobody_;
  if (const auto peer = plan_.find(awaited_peer(plan_, sample))) {
    const auto theirs = samples_.find(*peer);
    if (theirs != samples_.end() && wait_is_over(sample, theirs->second)) return nobody_;
    return single_.try_emplace(*peer, 1, *peer).first->second;
  }
  if (!is_collective(sample.doing.activity)) return nobody_;
  const auto [behind, fresh] = behind_.try_emplace(sample.collectives);
  if (!fresh) return behind->second;
  for (const auto& [other, theirs] : samples_) {
    if (plan_.processes[other].role != Role::trainer) continue;
    if (theirs.collectives < sample.collectives || theirs.state == 'T' || theirs.state == 't') {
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
    const auto found = samples_.find(process);
    std::string text = shows_connections(plan_, process) ? "not started" : "not yet heard from";
    if (found != samples_.end()) {
      const ProcessSnapshot& sample = found->second;
      const Processes& awaited = awaited_by(process);
      std::vector<std::string> clauses;
      if (std::string doing = describe_doing(plan_, sample); !doing.empty()) {
        clauses.push_back(std::move(doing));
      }
      if (sample.step > 0U && plan_.processes[process].role == Role::trainer) {
        clauses.push_back(strf("after step {}", sample.step.value_or(0)));
      }
      if (awaited.empty()) {
        clauses.push_back(describe_state(sample));
      } else if (is_collective(sample.doing.activity)) {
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

}  // namespace drover
