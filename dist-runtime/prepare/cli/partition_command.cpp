#include "dist-runtime/prepare/cli/partition_command.hpp"

#include <unistd.h>

#include "base/format.hpp"
#include "base/memory.hpp"
#include "base/terminal.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/cli/inspect.hpp"
#include "dist-runtime/prepare/partition/staged_directory.hpp"

namespace drover::prepare {
namespace {

/// On a terminal, one line that is redrawn. Elsewhere, a line now and then.
class Screen {
 public:
  Screen() = default;
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() { draw(""); }

  void say(const std::string& line) const { draw(printable(line) + "\n"); }

  void progress(std::string_view doing, uint64_t done, uint64_t total) {
    if (Clock::now() < last_ + (terminal_.redraws() ? 100ms : 10s)) return;
    last_ = Clock::now();
    const std::string line =
        strf("{:3}% {}", 100 * done / std::max<uint64_t>(total, 1), printable(doing));
    draw(terminal_.redraws() ? line.substr(0, terminal_.columns() - 1) : line + "\n");
  }

 private:
  void draw(const std::string& text) const {
    show(STDERR_FILENO, (terminal_.redraws() ? "\r\x1b[K" : "") + text);
  }

  Terminal terminal_{STDERR_FILENO};
  Instant last_ = Clock::now();
};

/// Most of what is free, under any cgroup's limit too. The rest is for the page cache.
uint64_t default_memory() {
  const MemoryFiles files{ProcFs()};
  const uint64_t free = files.memory(files.cgroup_of(getpid())).room();
  return free > 0 ? free / 4 * 3 : UINT64_MAX / 2;
}

}  // namespace

std::string run_partition(const PartitionCommand& command) {
  StagedDirectory out(command.out, command.force, graph::manifest_path("").native());
  Screen screen;
  Workspace workspace(out.draft(), command.memory.value_or(default_memory()),
                      {.say = [&](const std::string& line) { screen.say(line); },
                       .progress = std::bind_front(&Screen::progress, &screen)});
  const graph::Manifest manifest = partition(command.options, out.draft(), workspace);
  out.commit();
  std::string account;
  for (const auto& [subject, text] : workspace.findings()) {
    account += strf("{:<10}{}\n", subject, printable(text));
  }
  return account + "\n" + describe_graph(manifest);
}

}  // namespace drover::prepare
