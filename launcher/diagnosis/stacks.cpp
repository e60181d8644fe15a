#include "launcher/diagnosis/stacks.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

using Frames = std::vector<std::string>;
using Group = std::pair<Frames, std::vector<size_t>>;

/// py-spy indents each thread's frames under a heading. Without a main thread by name, the first.
Frames main_thread(std::string_view dump) {
  constexpr size_t most = 12;
  const size_t heading = dump.find("\"MainThread\"");
  Frames frames;
  for (const std::string_view line :
       lines(dump.substr(heading == std::string_view::npos ? 0 : heading))) {
    if (line.starts_with("    ")) {
      frames.push_back(printable(trim(line)));
    } else if (!frames.empty()) {
      break;
    }
  }
  // The user's own code is at the outer end.
  if (frames.size() > most) {
    frames.erase(frames.begin() + most / 2, frames.end() - most / 2);
    frames.emplace(frames.begin() + most / 2, "...");
  }
  return frames;
}

bool waits_for_others(const Group& group) {
  return std::ranges::any_of(group.first, [](const std::string& frame) {
    return contains(frame, "distributed_c10d.py") || contains(frame, "parallel/distributed.py") ||
           contains(frame, "backward (") || contains(frame, "barrier (");
  });
}

}  // namespace

FoldedStacks fold_stacks(const Plan& plan, std::span<const StackDump> dumps) {
  std::map<Frames, std::vector<size_t>> by_frames;
  for (const StackDump& dump : dumps) {
    Frames frames = main_thread(dump.text);
    if (plan.processes[dump.process].role == Role::trainer && !frames.empty()) {
      by_frames[std::move(frames)].push_back(dump.process);
    }
  }
  std::vector<Group> groups(by_frames.begin(), by_frames.end());
  const auto oddness = [](const Group& group) {
    return std::pair(waits_for_others(group), group.second.size());
  };
  std::ranges::stable_sort(groups, {}, oddness);

  FoldedStacks folded;
  if (groups.size() > 1 && groups[0].second.size() == 1 &&
      oddness(groups[0]) < oddness(groups[1])) {
    folded.odd_one = groups[0].second[0];
  }
  groups.resize(std::min<size_t>(groups.size(), 6));
  for (auto& [frames, members] : groups) {
    std::ranges::sort(members);
    folded.lines.push_back(strf("the Python stack of {}:", plan.process_names(members)));
    for (const std::string& frame : frames) folded.lines.push_back("  " + frame);
  }
  return folded;
}

}  // namespace drover
