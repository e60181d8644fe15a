// Put into the runtime's processes with LD_PRELOAD, so that one of them goes wrong from the inside.
// FAULTY_PROCESS names it, and FAULT says how.

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>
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

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.

// Strangers connect in the very instant in which a port opens, and claim to be the first peers.
extern "C" int listen(int listener, int backlog) noexcept {
  const auto result = static_cast<int>(syscall(SYS_listen, listener, backlog));
  const bool is_outsider = variable("FAULT") == "outsider";
  if ((!is_outsider && variable("FAULT") != "insider") ||
      !variable("DROVER_PROCESS").starts_with("trainer"))
    return result;
  sockaddr_in target{};
  socklen_t size = sizeof target;
  getsockname(listener, reinterpret_cast<sockaddr*>(&target), &size);
  for (const uint64_t claim : {0, 1}) {
    const int stranger = socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_in source{.sin_family = AF_INET,
                             .sin_addr = {htonl(is_outsider ? INADDR_LOOPBACK + 8 : INADDR_ANY)}};
    if (bind(stranger, reinterpret_cast<const sockaddr*>(&source), size) == 0 &&
        connect(stranger, reinterpret_cast<sockaddr*>(&target), size) == 0)
      send(stranger, &claim, sizeof claim, MSG_NOSIGNAL);
  }
  return result;
}

// OpenSSL checks a certificate's dates by this.
extern "C" time_t time(time_t* out) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (has_fault("clock-in-1971")) now.tv_sec = 40'000'000;
  if (has_fault("clock-in-2100")) now.tv_sec = 4'110'000'000;
  if (out != nullptr) *out = now.tv_sec;
  return now.tv_sec;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier): it stands in for the C library's.
extern "C" void _exit(int status) {
  if (!has_fault("linger")) syscall(SYS_exit_group, status);
  hang();
}
