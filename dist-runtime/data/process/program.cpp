#include "dist-runtime/data/process/program.hpp"

#include <malloc.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/exit_code.hpp"
#include "base/units.hpp"
#include "dist-runtime/data/process/termination.hpp"

namespace drover::data {

namespace {

/// Every step frees and allocates the same large blocks. Giving them back to the kernel in between
/// costs a page fault for each 4 KiB of them.
void keep_freed_memory() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no thread of ours runs yet.
  mallopt(M_MMAP_THRESHOLD, 32 * mib);  // Larger holes in the heap would pass any budget.
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(gib));
  mallopt(M_ARENA_MAX, 1);
  // NOLINTEND(concurrency-mt-unsafe)
}

}  // namespace

int run_program(const std::function<void(ControlChannel&)>& work) {
  struct stat status{};
  if (fstat(protocol::inherited::channel, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    std::fputs("This program is started by `drover launch`, not by hand.\n", stderr);
    return exit_code::refused;
  }
  keep_freed_memory();
  ControlChannel channel;
  std::signal(SIGPIPE, SIG_IGN);
  pass_on_termination(channel);
  // A scheduler's warning may reach every process too. The launcher acts on it.
  for (const int signal : {SIGUSR1, SIGUSR2}) {
    if (const auto before = std::signal(signal, SIG_IGN); before != SIG_DFL)
      std::signal(signal, before);
  }
  exit_on_failure(channel, [&] { work(channel); });
  return 0;
}

void exit_with(ControlChannel& channel, const std::exception_ptr& failure) {
  channel.report(failure);
  _exit(1);
}

void exit_on_failure(ControlChannel& channel, const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (...) {
    exit_with(channel, std::current_exception());
  }
}

void exit_when_dismissed(ControlChannel& channel) {
  if (!channel.dismissed()) channel.receive<protocol::Dismiss>();
  std::fflush(nullptr);
  _exit(0);
}

}  // namespace drover::data
