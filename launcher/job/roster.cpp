#include "launcher/job/roster.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover {

std::vector<size_t> Roster::in(State state) const {
  std::vector<size_t> found;
  for (size_t host = 0; host < hosts_.size(); ++host) {
    if (hosts_[host].state == state) found.push_back(host);
  }
  return found;
}

std::vector<size_t> Roster::silent(Instant now, Duration length) const {
  std::vector<size_t> found = in(State::connected);
  std::erase_if(found, [&](size_t host) { return now - hosts_[host].heard < length; });
  return found;
}

bool Roster::settled() const {
  for (size_t count = 0; count < hosts_.size(); ++count) {
    if (hosts_[last_unsettled_].state < State::cleared) return false;
    last_unsettled_ = (last_unsettled_ + 1) % hosts_.size();
  }
  return true;
}

void Roster::retire(size_t host) {
  if (hosts_[host].state != State::unconfirmed) return;
  retired_[hosts_[host].doubt].push_back(plan_.host_name(host));
}

std::string Roster::leftovers() const {
  auto by_doubt = retired_;
  for (const size_t host : in(State::unconfirmed)) {
    by_doubt[hosts_[host].doubt].push_back(plan_.host_name(host));
  }
  std::vector<std::string> clauses;
  clauses.reserve(by_doubt.size());
  for (const auto& [doubt, hosts] : by_doubt) {
    clauses.push_back(strf("{} could not be confirmed clean ({})", fold_hosts(hosts), doubt));
  }
  return clauses.empty() ? "nothing is left running" : join(clauses, "; ");
}

std::vector<LiveHost> Roster::live(Instant now) const {
  std::vector<LiveHost> all;
  for (const Host& host : hosts_) {
    const char* link = host.state == State::connecting ? "connecting" : "closed";
    if (host.state == State::connected) {
      link = now - host.heard > 4 * heartbeat_interval ? "silent" : "connected";
    }
    all.push_back({.link = link,
                   .keeper_pid = host.supervisor.keeper_pid,
                   .worker_pid = host.supervisor.worker_pid,
                   .memory_limit = host.memory.limit(),
                   .memory_free = host.memory.room(),
                   .shm_size = host.memory.shm_size,
                   .shm_used = host.memory.shm_used});
  }
  return all;
}

}  // namespace drover
