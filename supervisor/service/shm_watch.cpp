#include "supervisor/service/shm_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

namespace drover::supervisor {

ShmWatch::ShmWatch(Loop& loop, MemoryHistory& memory_history, std::function<void()> claims_changed)
    : loop_(loop),
      memory_history_(memory_history),
      claims_changed_(std::move(claims_changed)),
      next_reading_(loop) {}

void ShmWatch::begin() {
  if (std::exchange(begun_, true)) return;
  claims_ = SegmentClaims();
  read_use();
  Fd events(inotify_init1(IN_CLOEXEC));
  // Without inotify the heartbeat still finds segments, only later.
  if (inotify_add_watch(events.get(), std::string(shm_folder).c_str(), IN_CREATE) >= 0) {
    start(loop_, watch_creations(Descriptor(loop_, std::move(events))));
  }
}

void ShmWatch::read_use() {
  const Instant now = Clock::now();
  if (memory_history_.observe(read_shm_use(), now)) use_changed_ = now;
  next_reading_.set(now - use_changed_ < 250ms ? 5ms : 100ms, [this] { read_use(); });
}

Task<> ShmWatch::watch_creations(Descriptor events) {
  std::vector<char> buffer(16384);
  while (co_await events.read(buffer) > 0) {
    use_changed_ = Clock::now();
    read_use();
    next_claim_ = {};
    claim(20);
    co_await pause_for(loop_, next_claim_ - Clock::now());
  }
}

void ShmWatch::claim(int time_divisor) {
  const Instant now = Clock::now();
  if (!begun_ || (time_divisor > 0 && now < next_claim_)) return;
  const std::clock_t cpu_before = std::clock();
  const ProcFs proc;
  const bool changed = claims_.update(proc, [&] {
    std::vector<pid_t> pids;
    for (const ProcessStat& process : proc.descendants(getpid())) pids.push_back(process.pid);
    return pids;
  });
  next_claim_ = now + time_divisor * std::chrono::microseconds(std::clock() - cpu_before);
  if (changed) claims_changed_();
}

}  // namespace drover::supervisor
