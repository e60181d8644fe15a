#include "launcher/session/detach.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/exit_code.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace drover::launcher {
namespace {

int await_child(pid_t child, int from_child, const sigset_t& forwarded,
                const std::function<void()>& waiting) {
  const Fd signals(signalfd(-1, &forwarded, SFD_CLOEXEC));
  std::array watched{pollfd{.fd = from_child, .events = POLLIN},
                     pollfd{.fd = signals.get(), .events = POLLIN}};
  while (poll(watched.data(), watched.size(), 1000) < 0 || watched[0].revents == 0) {
    waiting();
    signalfd_siginfo received{};
    if (watched[1].revents != 0 && read(signals.get(), &received, sizeof received) > 0) {
      kill(child, SIGINT);
    }
  }
  std::array<char, 1> word{};
  if (read_some(from_child, word, "the launcher") > 0) return exit_code::succeeded;
  return wait_for_exit(child).code.value_or(exit_code::failed);
}

/// Whoever waits for the end of a pipe that we inherited must not wait for the whole job.
void close_inherited(int except) {
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const int fd = parse_number<int>(name).value_or(0);
    if (fd > STDERR_FILENO && fd != except) close(fd);
  }
}

}  // namespace

std::optional<int> Detachment::begin(const std::function<void()>& waiting) {
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t forwarded;
  sigemptyset(&forwarded);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&forwarded, signal);
  pthread_sigmask(SIG_BLOCK, &forwarded, nullptr);
  Pipe pipe = make_pipe();
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot detach");
  if (child > 0) {
    pipe.writer.close();
    return await_child(child, pipe.reader.get(), forwarded, waiting);
  }
  setsid();
  pthread_sigmask(SIG_UNBLOCK, &forwarded, nullptr);
  pipe.reader.close();
  parent_ = std::move(pipe.writer);
  close_inherited(parent_.get());
  return std::nullopt;
}

void Detachment::let_go() {
  const Fd null = open_file("/dev/null", O_RDWR);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(null.get(), fd);
  std::ignore = write(parent_.get(), "d", 1);
  parent_.close();
}

}  // namespace drover::launcher
