// Put into the runtime's processes with LD_PRELOAD, so that one of them goes wrong from the inside.
// FAULTY_PROCESS names it, and FAULT says how.

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return value == nullptr ? "" : value;
}

bool has_fault(std::string_view fault) {
  return variable("FAULTY_PROCESS") == variable("DROVER_PROCESS") && variable("FAULT") == fault;
}

[[noreturn]] void hang() {
  for (;;) pause();
}

/// Takes over the thread that gets the signal.
void seize(int /*signal*/) {
  if (has_fault("deadlock")) hang();
  if (has_fault("exit")) {
    constexpr std::string_view words = "fatal: the disk controller is on fire\n";
    if (write(STDERR_FILENO, words.data(), words.size()) > 0) syscall(SYS_exit_group, 7);
  }
  for (volatile bool spinning = true; spinning;) continue;
}

[[gnu::constructor]] void begin() {
  if (has_fault("never-start")) hang();
  std::signal(SIGUSR2, seize);
}

}  // namespace

// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier): it stands in for the C library's.
extern "C" void _exit(int status) {
  if (!has_fault("linger")) syscall(SYS_exit_group, status);
  hang();
}
