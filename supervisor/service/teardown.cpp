#include "supervisor/service/teardown.hpp"

#include <unistd.h>

#include <csignal>

namespace drover::supervisor {

Teardown::Teardown(Loop& loop, ProcessTable& process_table, Gang& gang, ShmWatch& shm,
                   std::function<void(const protocol::Cleared&)> cleared)
    : process_table_(process_table),
      gang_(gang),
      shm_(shm),
      report_(std::move(cleared)),
      deadline_(loop) {}

void Teardown::set_grace(Timeout grace) {
  grace_ = grace;
  if (phase_ == Phase::terminated) deadline_.set(grace_, [this] { kill_all(); });
}

void Teardown::begin(protocol::Stop how) {
  if (phase_ == Phase::living) {
    phase_ = Phase::lingering;
    deadline_.set(how.patience, [this] { terminate(); });
  }
  if (how.patience == 0ms) terminate();
  if (how.now) kill_all();
}

void Teardown::terminate() {
  if (phase_ != Phase::lingering) return;
  phase_ = Phase::terminated;
  shm_.claim(0);
  cleared_.stragglers = gang_.before_stop(Clock::now());
  const auto processes = process_table_.stats();
  signal_all(processes, SIGTERM);
  signal_all(processes, SIGCONT);
  deadline_.set(grace_, [this] { kill_all(); });
}

void Teardown::kill_all() {
  terminate();
  if (done()) return;
  if (std::exchange(phase_, Phase::killed) != Phase::killed) killed_at_ = Clock::now();
  gang_.before_kill();
  const ProcFs proc;
  const auto processes = proc.descendants(getpid());
  signal_all(processes, SIGKILL);
  // Kill repeatedly, since a process may have been moving to a new group.
  deadline_.set(50ms, [this] { kill_all(); });
  if (Clock::now() - killed_at_ < protocol::kill_patience) return;
  for (const ProcessStat& process : processes) {
    cleared_.survivors.push_back({.pid = process.pid, .command = proc.command(process)});
  }
  tree_empty();
}

void Teardown::tree_empty() {
  if (!begun() || done()) return;
  phase_ = Phase::cleared;
  deadline_.cancel();
  gang_.close();
  cleared_.segments = remove_segments(shm_.claimed());
  report_(cleared_);
}

}  // namespace drover::supervisor
