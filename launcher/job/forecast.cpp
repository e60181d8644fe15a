#include "launcher/job/forecast.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace drover::launcher {

std::vector<std::string> Forecast::observe(size_t host, const protocol::Heartbeat& heartbeat,
                                           Instant now) {
  for (const protocol::ProcessSnapshot& process : heartbeat.processes)
    new_shares_ += note_waits(process, now) ? 1 : 0;
  const bool fresh_shares = new_shares_ >= plan_.ranks();
  if (fresh_shares) new_shares_ = 0;
  std::vector<std::string> warnings;
  for (const auto& warning : {check_memory(host, heartbeat, now), check_shm(host, heartbeat.memory),
                              fresh_shares ? check_straggler() : std::nullopt}) {
    if (warning) warnings.push_back(*warning);
  }
  return warnings;
}

std::optional<std::string> Forecast::check_memory(size_t host, const protocol::Heartbeat& heartbeat,
                                                  Instant now) {
  HostTrend& trend = hosts_[host];
  const uint64_t room = heartbeat.memory.room();
  const uint64_t limit = heartbeat.memory.limit();
  if (now - trend.since >= 1s) {
    trend.pace = room < trend.room
                     ? static_cast<double>(trend.room - room) / to_seconds(now - trend.since)
                     : 0;
    trend.room = room;
    trend.since = now;
  }
  if (room > limit / 3) trend.memory_warned = false;
  const bool soon = room < limit / 4 && static_cast<double>(room) < 30 * trend.pace;
  if (trend.memory_warned || heartbeat.processes.empty() || (!soon && room >= limit / 20)) {
    return std::nullopt;
  }

  trend.memory_warned = true;
  const protocol::ProcessSnapshot& largest =
      *std::ranges::max_element(heartbeat.processes, {}, &protocol::ProcessSnapshot::memory);
  return strf(
      "{} is running out of memory: {} of {} is left{}; {} holds {}", plan_.host_name(host),
      format_size(room), format_size(limit),
      soon ? strf(", {} at this pace", format_duration(static_cast<double>(room) / trend.pace))
           : "",
      plan_.processes[largest.process].name, format_size(largest.memory));
}

std::optional<std::string> Forecast::check_shm(size_t host, const HostMemory& memory) {
  bool& warned = hosts_[host].shm_warned;
  if (memory.shm_used < memory.shm_size / 2) warned = false;
  if (warned || !plan_.trainers().is_user_code ||
      memory.shm_used <= memory.shm_size - memory.shm_size / 10) {
    return std::nullopt;
  }
  warned = true;
  return strf("/dev/shm on {} is nearly full: {} of {}", plan_.host_name(host),
              format_size(memory.shm_used), format_size(memory.shm_size));
}

bool Forecast::note_waits(const protocol::ProcessSnapshot& snapshot, Instant now) {
  const PlannedProcess& process = plan_.processes[snapshot.process];
  if (!process.traits.has_progress_page || process.role != protocol::Role::trainer ||
      snapshot.step == 0U) {
    return false;
  }
  const Waits fresh{.microseconds = snapshot.collective_microseconds, .since = now};
  Waits& waits = waits_.try_emplace(snapshot.process, fresh).first->second;
  if (now - waits.since < 5s) return false;
  const double share = static_cast<double>(fresh.microseconds - waits.microseconds) / 1e6 /
                       to_seconds(now - waits.since);
  waits = fresh;
  waits.share = std::min(share, 1.0);
  return true;
}

std::optional<std::string> Forecast::check_straggler() {
  // The slowest trainer is the one that never has to wait.
  std::vector<std::pair<double, size_t>> shares;
  for (const auto& [process, waits] : waits_) {
    if (waits.share) shares.emplace_back(*waits.share, process);
  }
  if (shares.size() < 2 || std::ssize(shares) < plan_.ranks()) return std::nullopt;
  std::ranges::sort(shares);
  const double lead = shares[1].first - shares[0].first;
  straggler_ = lead > 0.33 ? std::optional(shares[0].second) : std::nullopt;
  if (!straggler_ || !named_.insert(*straggler_).second) return std::nullopt;
  return strf("{} is a straggler: the others spend {:.0f}% of their time waiting for it",
              plan_.where(*straggler_), 100 * lead);
}

}  // namespace drover::launcher
