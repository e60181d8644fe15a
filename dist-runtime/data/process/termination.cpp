#include "dist-runtime/data/process/termination.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace drover::data {
namespace {

// Global, because a signal handler can be given no argument.
std::atomic<protocol::ProgressPage*> own_page;
std::atomic<pid_t> own_pid;  ///< A forked child has the handler too.
std::atomic<pid_t> supervisor_pid;

void on_termination(int signal, siginfo_t* sender, void* /*context*/) {
  if (sender->si_pid != supervisor_pid && sender->si_pid != getppid() && getpid() == own_pid) {
    own_page.load()->asked_to_stop = true;
    return;
  }
  std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

void pass_on_termination(const ControlChannel& channel) {
  own_page = &channel.main_progress().page();
  own_pid = getpid();
  supervisor_pid = channel.supervisor_pid();
  struct sigaction action{};
  action.sa_sigaction = on_termination;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace drover::data
