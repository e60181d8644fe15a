#include "supervisor/host/memory_history.hpp"

#include <sys/statvfs.h>

namespace drover::supervisor {
namespace {

std::optional<protocol::Counter> change(const History& history) {
  if (history.empty()) return std::nullopt;
  return protocol::Counter{.before = history.oldest().value, .after = history.latest().value};
}

/// Whether /dev/shm, growing as fast as at some reading, could have filled before the next one.
bool could_have_filled(const History& used, uint64_t size) {
  const auto& readings = used.readings();
  for (size_t at = 2; at < readings.size(); ++at) {
    const History::Reading& before = readings[at - 2];
    const History::Reading& last = readings[at - 1];
    if (last.value <= before.value || readings[at].value >= last.value) continue;
    const double pace =
        static_cast<double>(last.value - before.value) / to_seconds(last.time - before.time);
    const double reach =
        static_cast<double>(last.value) + 2 * pace * to_seconds(readings[at].time - last.time);
    if (reach >= static_cast<double>(size)) return true;
  }
  return false;
}

}  // namespace

ShmUse read_shm_use() {
  struct statvfs status{};
  if (statvfs("/dev/shm", &status) != 0) return {};
  return {.size = status.f_blocks * status.f_frsize,
          .used = (status.f_blocks - status.f_bfree) * status.f_frsize};
}

HostMemory MemoryHistory::observe(const std::optional<Cgroup>& cgroup, Instant now) {
  if (machine_kills_.empty() || machine_kills_.latest().time != now) {
    if (const auto kills = files_.machine_oom_kills()) machine_kills_.add(now, *kills);
  }
  if (const auto kills = cgroup ? files_.oom_kills(*cgroup) : std::nullopt) {
    cgroup_kills_.try_emplace(*cgroup, cgroup_span).first->second.add(now, *kills);
  }
  HostMemory memory = files_.memory(cgroup);
  memory.shm_size = shm_size_;
  memory.shm_used = shm_used_.empty() ? 0 : shm_used_.latest().value;
  return memory;
}

bool MemoryHistory::observe(ShmUse shm, Instant now) {
  const bool changed = !shm_used_.empty() && shm_used_.latest().value != shm.used;
  shm_size_ = shm.size;
  shm_used_.add(now, shm.used);
  return changed;
}

protocol::Circumstances MemoryHistory::circumstances_of_death(const std::optional<Cgroup>& cgroup,
                                                              Instant now) {
  protocol::Circumstances seen{.memory = observe(cgroup, now)};
  seen.machine_oom_kills = change(machine_kills_);
  if (const auto found = cgroup ? cgroup_kills_.find(*cgroup) : cgroup_kills_.end();
      found != cgroup_kills_.end()) {
    seen.cgroup_oom_kills = change(found->second);
  }
  if (shm_size_ > 0 && !shm_used_.empty()) {
    seen.memory.shm_used = shm_used_.highest().value;
    // A huge page can be refused with up to 2 MiB left.
    seen.shm_full = seen.memory.shm_used + std::min(2 * mib, shm_size_ / 50) >= shm_size_;
    seen.shm_filling = !seen.shm_full && could_have_filled(shm_used_, shm_size_);
  }
  return seen;
}

}  // namespace drover::supervisor
