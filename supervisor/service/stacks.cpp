#include "supervisor/service/stacks.hpp"

#include "base/files.hpp"
#include "base/format.hpp"

namespace drover {
namespace {

struct Inquiry {
  Stacks stacks;
  size_t pending = 0;
  Signal answered;
};

Task<> ask(Errands& errands, Spawn request, size_t process, Inquiry& inquiry) {
  const ErrandResult result = co_await errands.run(std::move(request), stack_patience);
  if (result.status && result.status->success()) {
    inquiry.stacks.dumps.push_back({.process = process, .text = result.output});
  }
  --inquiry.pending;
  inquiry.answered.notify();
}

}  // namespace

Task<Stacks> dump_stacks(Loop& loop, Errands& errands, const Census& census, Spawn base) {
  std::map<size_t, std::pair<ProcessStat, fs::path>> pythons;
  for (const auto& [pid, member] : census.members()) {
    std::error_code gone;
    const fs::path program = fs::read_symlink(strf("/proc/{}/exe", pid), gone);
    if (!member.owner || !program.filename().native().starts_with("python")) continue;
    const auto [held, fresh] = pythons.try_emplace(*member.owner, member.stat, program);
    if (member.stat.start_time < held->second.first.start_time) {
      held->second = {member.stat, program};
    }
  }
  Inquiry inquiry{.answered = Signal(loop)};
  for (const auto& [process, python] : pythons) {
    const auto spy = find_program(
        "py-spy", strf("{}:{}", base.environment["PATH"], python.second.parent_path().native()),
        base.directory);
    if (!spy) continue;
    // Without --nonblocking it would wait for ever on a process that is stopped.
    base.argv = {*spy, "dump", "--nonblocking", "--pid", std::to_string(python.first.pid)};
    ++inquiry.pending;
    start(loop, ask(errands, base, process, inquiry));
  }
  while (inquiry.pending > 0) co_await inquiry.answered.wait();
  co_return inquiry.stacks;
}

}  // namespace drover
