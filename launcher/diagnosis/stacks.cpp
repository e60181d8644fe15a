#include "launcher/diagnosis/stacks.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

/// For each planned process, its most informative OS process: a Python before its shell, and a
/// trainer before its loader's workers.
std::map<size_t, protocol::ProcessWait> leading(std::span<const protocol::ProcessWait> waits) {
  const auto weight = [](const protocol::ProcessWait& wait) {
    return std::tuple(!wait.stack.empty(), wait.connected, wait.main >= protocol::Wait::socket);
  };
  std::map<size_t, protocol::ProcessWait> found;
  for (const protocol::ProcessWait& wait : waits) {
    protocol::ProcessWait& held = found.try_emplace(wait.process, wait).first->second;
    if (weight(wait) > weight(held)) held = wait;
  }
  return found;
}

struct Group {
  protocol::ProcessWait wait;
  std::vector<size_t> members;
  bool trainers = false;

  /// A collective is where a rank ends up when another does not come.
  auto usualness() const {
    const bool collective =
        wait.main == protocol::Wait::collective || wait.main == protocol::Wait::unseen;
    return std::tuple(!trainers, collective, wait.main >= protocol::Wait::message, members.size());
  }
};

}  // namespace

FoldedStacks fold_stacks(const Plan& plan, std::span<const protocol::ProcessWait> waits) {
  std::map<std::vector<std::string>, Group> by_stack;
  for (const auto& [process, wait] : leading(waits)) {
    const protocol::Role role = plan.processes[process].role;
    if (wait.stack.empty() || wait.main == protocol::Wait::request) continue;
    Group& group = by_stack.try_emplace(wait.stack, Group{.wait = wait}).first->second;
    group.members.push_back(process);
    group.trainers |= role == protocol::Role::trainer;
  }
  std::vector<Group> groups;
  groups.reserve(by_stack.size());
  for (auto& [stack, group] : by_stack) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, {}, &Group::usualness);

  FoldedStacks folded;
  if (groups.size() > 1 && groups[1].trainers && groups[0].members.size() == 1 &&
      groups[0].usualness() < groups[1].usualness()) {
    folded.odd_one = groups[0].members[0];
  }
  groups.resize(std::min<size_t>(groups.size(), 6));
  for (const Group& group : groups) {
    folded.lines.push_back(strf("the Python stack of {}:", plan.process_names(group.members)));
    for (const std::string& frame : group.wait.stack) {
      folded.lines.push_back("  " + printable(frame));
    }
  }
  return folded;
}

std::string describe_wait(const protocol::ProcessWait& wait) {
  static const std::map<protocol::Wait, std::string> phrases{
      {protocol::Wait::unseen, "in a collective whose traffic sockets do not show"},
      {protocol::Wait::child, "waiting for a child process"},
      {protocol::Wait::pipe, "waiting on a pipe"},
      {protocol::Wait::request, "waiting for a request"},
      {protocol::Wait::lock, "waiting for a lock, an event or a thread"},
      {protocol::Wait::queue, "waiting on a queue"},
      {protocol::Wait::socket, "waiting on a socket"},
      {protocol::Wait::message, "waiting for a peer in send or recv"},
      {protocol::Wait::rpc, "waiting in DGL's RPC"},
      {protocol::Wait::joining, "waiting for the others to join the process group"},
      {protocol::Wait::collective, "waiting in a collective"}};
  const auto phrase = phrases.find(wait.main);
  return (wait.exiting ? "exiting, and " : "") +
         (phrase == phrases.end() ? "not seen to wait for the job" : phrase->second);
}

std::vector<std::string> describe_waits(const Plan& plan,
                                        std::span<const protocol::ProcessWait> waits) {
  std::map<std::pair<protocol::Role, std::string>, std::vector<size_t>> groups;
  for (const auto& [process, wait] : leading(waits)) {
    groups[{plan.processes[process].role, describe_wait(wait)}].push_back(process);
  }
  std::vector<std::string> described;
  described.reserve(groups.size());
  for (const auto& [key, members] : groups) {
    described.push_back(
        strf("{}: {}", members.size() == 1 ? plan.where(members[0]) : plan.process_names(members),
             key.second));
  }
  return described;
}

}  // namespace drover::launcher
