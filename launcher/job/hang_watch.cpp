#include "launcher/job/hang_watch.hpp"

#include <algorithm>

namespace drover::launcher {
namespace {

/// How long a failed Python may linger. None if it has not failed, or holds nobody up.
std::optional<Duration> exit_patience_for(const protocol::ProcessWait& wait) {
  if (wait.exception.empty() || !wait.connected) return std::nullopt;
  if (wait.main >= protocol::Wait::message || wait.main == protocol::Wait::unseen)
    return HangWatch::exit_patience;
  // A helper process's failure is left to its parent.
  if (wait.helper) return std::nullopt;
  if (wait.main == protocol::Wait::socket) return HangWatch::exit_patience;
  // Python joins its threads first. One that works may be saving something, or may never end.
  const bool joining_threads = std::ranges::any_of(wait.stack, [](const std::string& frame) {
    return frame.starts_with("_shutdown (threading.py");
  });
  if (!joining_threads) return std::nullopt;
  return protocol::depends_on_job(wait.others) ? HangWatch::exit_patience : HangWatch::patience;
}

}  // namespace

void HangWatch::observe(size_t host, const protocol::Waits& waits, Instant now) {
  latest_[host] = waits;
  // Drover's own processes only answer. Their threads' waits tell nothing, and note_work() does.
  std::erase_if(latest_[host].processes, [this](const protocol::ProcessWait& wait) {
    return !plan_.processes[wait.process].traits.is_user_code;
  });
  if (waits.traffic) moving_ = now;

  const auto links = std::exchange(dead_links_[host], {});
  for (const protocol::DeadLink& link : waits.dead_links) {
    dead_links_[host][link] = links.contains(link) ? links.at(link) : now;
  }
  auto failed = std::move(failures_[host]);
  failures_.erase(host);
  for (const protocol::ProcessWait& wait : waits.processes) {
    if (!exit_patience_for(wait)) continue;
    const auto earlier = failed.find(wait.process);
    failures_[host][wait.process] = {wait, earlier == failed.end() ? now : earlier->second.second};
  }
}

std::vector<Uncaught> HangWatch::failures(Instant now) const {
  std::vector<Uncaught> all;
  bool due = false;
  for (const auto& [host, failed] : failures_) {
    for (const auto& [process, failure] : failed) {
      if (exited_.contains(process)) continue;
      all.push_back({failure.first});
      due |= now - failure.second >= exit_patience_for(failure.first).value_or(24h);
    }
  }
  return due ? all : std::vector<Uncaught>();
}

std::vector<protocol::ProcessWait> HangWatch::waits() const {
  std::vector<protocol::ProcessWait> all;
  for (const auto& [host, waits] : latest_) {
    all.insert(all.end(), waits.processes.begin(), waits.processes.end());
  }
  return all;
}

/// If every rank is in a collective, only the group's main threads could end the wait, so other
/// threads and helpers do not count.
bool HangWatch::all_in_collectives(std::span<const protocol::ProcessWait> all) const {
  std::set<size_t> trainers;
  int members = 0;
  int world_size = 1;
  for (const protocol::ProcessWait& wait : all) {
    if (wait.main != protocol::Wait::collective) continue;
    trainers.insert(wait.process);
    ++members;
    world_size = std::max(world_size, wait.world_size);
  }
  return members >= world_size && std::ssize(trainers) >= plan_.ranks();
}

HangWatch::Motion HangWatch::motion(std::span<const protocol::ProcessWait> all) const {
  if (all.empty() || latest_.size() < plan_.hosts.size()) return Motion::moving;
  std::set<protocol::Endpoint> endpoints;
  bool strays = false;
  for (const auto& [host, waits] : latest_) {
    if (waits.traffic) return Motion::moving;
    strays |= waits.strays_active;
    endpoints.insert(waits.endpoints.begin(), waits.endpoints.end());
  }
  if (all_in_collectives(all)) return Motion::none;
  if (strays) return Motion::moving;
  Motion motion = Motion::none;
  for (const protocol::ProcessWait& wait : all) {
    for (const protocol::Wait thread : {wait.main, wait.others}) {
      if (thread == protocol::Wait::waking) {
        motion = Motion::unclear;
      } else if (!protocol::depends_on_job(thread)) {
        return Motion::moving;
      }
    }
    const auto is_outside = [&](const protocol::Endpoint& end) { return !endpoints.contains(end); };
    if (std::ranges::any_of(wait.awaited, is_outside)) return Motion::moving;
  }
  return motion;
}

/// Gloo and sockets see for themselves that a peer is gone. DGL and the rendezvous do not.
std::optional<size_t> HangWatch::missed_peer(const protocol::ProcessWait& wait) const {
  const auto awaits_samples = [](const std::string& frame) {
    return frame.starts_with("get_result (dist_context.py");
  };
  for (const size_t gone : exited_) {
    const PlannedProcess& peer = plan_.processes[gone];
    if (gone == wait.process) continue;
    if ((peer.role == protocol::Role::server && wait.main == protocol::Wait::rpc) ||
        (peer.role == protocol::Role::trainer && wait.main == protocol::Wait::joining &&
         plan_.processes[wait.process].role == protocol::Role::trainer) ||
        (peer.role == protocol::Role::sampler && wait.main == protocol::Wait::queue &&
         peer.number == plan_.processes[wait.process].number &&
         std::ranges::any_of(wait.stack, awaits_samples))) {
      return gone;
    }
  }
  return std::nullopt;
}

std::optional<Hang> HangWatch::alarm(Instant now) {
  if (now < next_look_ || latest_.empty()) return std::nullopt;
  next_look_ = now + 1s;
  const Timeouts& timeouts = plan_.config().timeouts;
  const Duration limit = timeouts.stall.value_or(patience);
  const auto since = [&](Instant then) {
    return std::chrono::duration_cast<Duration>(now - std::max(then, excused_));
  };
  const std::vector<protocol::ProcessWait> all = waits();

  // A user who sets a longer host timeout means to ride out network outages. TCP may then pause for
  // two minutes before it tries again.
  const Duration outage = timeouts.host.value_or(24h) > patience
                              ? std::max(limit, timeouts.host.value_or(24h) + 2min)
                              : limit;
  bool link_down = false;
  for (const auto& [host, links] : dead_links_) {
    for (const auto& [link, began] : links) {
      link_down = true;
      if (since(began) >= outage) return Hang{.kind = link, .waits = all, .length = since(began)};
    }
  }

  const auto missing = std::exchange(missing_peers_, {});
  for (const protocol::ProcessWait& wait : all) {
    const auto peer = missed_peer(wait);
    if (!peer) continue;
    const Instant began = missing.contains(wait.process) ? missing.at(wait.process) : now;
    missing_peers_[wait.process] = began;
    if (since(began) >= limit) {
      return Hang{
          .kind = Hang::PeerGone{wait.process, *peer}, .waits = all, .length = since(began)};
    }
  }

  const Motion seen = link_down ? Motion::moving : motion(all);
  if (seen == Motion::moving) moving_ = now;
  if (seen != Motion::none || since(moving_) < limit) return std::nullopt;
  return Hang{.waits = all, .length = since(moving_)};
}

}  // namespace drover::launcher
