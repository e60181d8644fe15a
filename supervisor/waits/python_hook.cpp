#include "supervisor/waits/python_hook.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "hook_source.hpp"
#include "protocol/control.hpp"
#include "supervisor/process/environment.hpp"
#include "supervisor/process/lines.hpp"

namespace drover::supervisor {
namespace {

/// Returns the pipe of failures. Each pipe is open for writing too, so that it does not end when a
/// Python closes it.
Fd install(const fs::path& directory) {
  if (contains(directory.native(), ":")) fail("PYTHONPATH cannot hold {}", directory.native());
  make_directories(directory);
  write_file(directory / "sitecustomize.py", hook_source);
  for (const char* name : {"stacks", "failures"}) {
    if (mkfifo((directory / name).c_str(), 0600) != 0) fail_errno("cannot create a pipe");
  }
  return open_file(directory / "failures", O_RDWR);
}

/// Puts the lines of each process's threads together.
struct Answers {
  void add(std::string_view line) {
    const auto fields = split(line, '\t');
    if (fields.size() < 7) return;
    const auto number = [&](size_t field) { return parse_number<int>(fields[field]).value_or(0); };
    const std::string_view flags = fields[5];
    PythonStacks& stacks = partial[number(0)];
    stacks.threads.push_back({.tid = number(4),
                              .frames = {fields.begin() + 7, fields.end()},
                              .called = std::string(fields[6]),
                              .polls_work = contains(flags, "w"),
                              .polls_queue = contains(flags, "q"),
                              .looks_outside = contains(flags, "r")});
    stacks.hook_tid = number(2);
    stacks.world_size = number(3);
    stacks.socketless_backend = contains(flags, "u");
    stacks.exiting |= contains(flags, "x");
    if (std::ssize(stacks.threads) >= number(1)) whole[number(0)] = std::exchange(stacks, {});
  }

  std::map<pid_t, PythonStacks> partial;
  std::map<pid_t, PythonStacks> whole;
};

}  // namespace

PythonHook::PythonHook(Loop& loop, fs::path directory, std::function<void()> on_failure)
    : loop_(loop),
      directory_(std::move(directory)),
      on_failure_(std::move(on_failure)),
      failure_pipe_(loop, install(directory_)) {
  start(loop, read_failures());
}

void PythonHook::add_to(Environment& environment) const {
  const protocol::EnvironmentEdit edit{
      .name = "PYTHONPATH", .value = directory_, .how = protocol::EnvironmentEdit::How::prepend};
  apply_edits({&edit, 1}, environment);
}

Task<> PythonHook::read_failures() {
  LineCutter cutter;
  std::vector<char> buffer(4096);
  while (const size_t count = co_await failure_pipe_.read(buffer)) {
    const std::string text = cutter.feed({buffer.data(), count});
    for (const std::string_view line : lines(text)) {
      const auto fields = split(line, '\t');
      if (fields.size() != 2) continue;
      failures_[parse_number<pid_t>(fields[0]).value_or(0)] = fields[1].substr(0, 500);
      on_failure_();
    }
  }
}

Task<std::map<pid_t, PythonStacks>> PythonHook::ask(std::set<pid_t> expected) {
  Answers answers;
  Fd opened(open((directory_ / "stacks").c_str(), O_RDWR | O_CLOEXEC));
  if (!opened) co_return answers.whole;
  Descriptor pipe(loop_, std::move(opened));
  Alarm deadline(loop_);
  deadline.set(protocol::stack_patience, [&] { pipe.close(); });
  LineCutter cutter;
  std::vector<char> buffer(16384);
  while (!expected.empty()) {
    const size_t count = co_await pipe.read(buffer);
    if (count == 0) break;
    const std::string text = cutter.feed({buffer.data(), count});
    for (const std::string_view line : lines(text)) answers.add(line);
    std::erase_if(expected, [&](pid_t pid) { return answers.whole.contains(pid); });
  }
  co_return answers.whole;
}

}  // namespace drover::supervisor
