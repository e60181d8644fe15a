#include "supervisor/service/keeper.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "protocol/control.hpp"
#include "supervisor/host/storage.hpp"
#include "supervisor/process/tree.hpp"
#include "supervisor/service/worker.hpp"

namespace drover::supervisor {
namespace {

Ledger create_directory_with_ledger(const fs::path& directory) {
  const ProcFs proc;
  if (path_exists(JobPlaces{directory}.fence())) throw Error(protocol::fenced_message);
  make_directories(directory.parent_path());
  clear_if_abandoned(directory);
  make_private_directory(directory);
  const auto self = proc.stat(getpid());
  const Ledger ledger{.boot_id = proc.boot_id(),
                      .tag = random_hex(32),
                      .processes = {{getpid(), self ? self->start_time : 0}}};
  try {
    ledger.save(directory);
  } catch (const Error&) {
    remove_tree(directory);
    throw;
  }
  return ledger;
}

/// Waits for the worker to end. Once the launcher is gone, a worker that hangs is killed.
ExitStatus await_worker(pid_t worker, int signals, int pulse) {
  constexpr int patience_ms = 10'000;
  std::array watched{pollfd{.fd = signals, .events = POLLIN}, pollfd{.fd = pulse, .events = POLLIN},
                     pollfd{.fd = STDIN_FILENO, .events = POLLRDHUP}};
  for (;;) {
    const bool launcher_gone = watched[2].fd < 0;
    if (poll(watched.data(), watched.size(), launcher_gone ? patience_ms : -1) == 0) {
      kill(worker, SIGKILL);
    }
    if (watched[2].revents != 0) watched[2].fd = -1;
    std::array<char, 64> beats{};
    if (watched[1].revents != 0 && read(pulse, beats.data(), beats.size()) <= 0) watched[1].fd = -1;

    signalfd_siginfo received{};
    if (watched[0].revents == 0 || read(signals, &received, sizeof received) <= 0) continue;
    if (received.ssi_signo != SIGCHLD) kill(worker, static_cast<int>(received.ssi_signo));
    int status = 0;
    if (waitpid(worker, &status, WNOHANG | WUNTRACED) != worker) continue;
    if (!WIFSTOPPED(status)) return ExitStatus::from_wait(status);
    kill(worker, SIGCONT);  // Nobody would be watching the job.
  }
}

bool kill_tree(int signals) {
  const Instant deadline = Clock::now() + protocol::kill_patience;
  while (!reap().tree_empty) {
    if (Clock::now() > deadline) return false;
    signal_all(ProcFs().descendants(getpid()), SIGKILL);
    pollfd child_ended{.fd = signals, .events = POLLIN};
    signalfd_siginfo received{};
    if (poll(&child_ended, 1, 50) > 0 && read(signals, &received, sizeof received) < 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

int run_keeper(const fs::path& directory) {
  Ledger ledger;
  try {
    ledger = create_directory_with_ledger(directory);
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return protocol::no_scratch_code;
  }
  become_subreaper();
  // A scheduler sends the last two to every process of a step, to warn the job.
  for (const int signal : {SIGPIPE, SIGUSR1, SIGUSR2}) std::signal(signal, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&handled, signal);
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);

  auto [pulse, workers_end] = make_socket_pair();
  const pid_t worker = fork();
  if (worker < 0) fail_errno("cannot start the supervisor's worker");
  if (worker == 0) {
    pulse.close();
    pthread_sigmask(SIG_UNBLOCK, &handled, nullptr);
    return run_worker(directory, std::move(ledger), std::move(workers_end));
  }
  workers_end.close();

  const Fd signals(signalfd(-1, &handled, SFD_CLOEXEC));
  const ExitStatus status = await_worker(worker, signals.get(), pulse.get());
  if (!kill_tree(signals.get())) fail("some processes did not end after SIGKILL");
  clear_directory(directory, ledger.tag);
  if (status.success()) return 0;
  std::fprintf(stderr, "the supervisor's worker %s\n", status.describe().c_str());
  return protocol::worker_died_code;
}

}  // namespace drover::supervisor
