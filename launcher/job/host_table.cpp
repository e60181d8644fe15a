#include "launcher/job/host_table.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::launcher {

Duration retry_pause(int failures) {
  return std::min<Duration>(1s * (1 << std::min(failures, 4)), 15s);
}

HostTable::HostTable(std::span<const HostSpec> specs, std::string job, Actions& actions)
    : job_(std::move(job)), actions_(actions) {
  for (const HostSpec& spec : specs) hosts_.push_back({.spec = spec});
}

std::vector<size_t> HostTable::in(State state) const {
  std::vector<size_t> found;
  for (size_t host = 0; host < hosts_.size(); ++host) {
    if (hosts_[host].state == state) found.push_back(host);
  }
  return found;
}

std::vector<size_t> HostTable::silent(Instant now, Duration length) const {
  std::vector<size_t> found = in(State::connected);
  std::erase_if(found, [&](size_t host) { return now - hosts_[host].heard < length; });
  return found;
}

bool HostTable::settled() const {
  for (size_t count = 0; count < hosts_.size(); ++count) {
    if (hosts_[last_unsettled_].state < State::cleared) return false;
    last_unsettled_ = (last_unsettled_ + 1) % hosts_.size();
  }
  return true;
}

std::string HostTable::leftovers() const {
  auto by_doubt = retired_;
  for (const size_t host : in(State::unconfirmed)) {
    by_doubt[hosts_[host].doubt].push_back(hosts_[host].spec.name);
  }
  std::vector<std::string> clauses;
  clauses.reserve(by_doubt.size());
  for (const auto& [doubt, hosts] : by_doubt) {
    clauses.push_back(strf("{} could not be confirmed clean ({})", fold_hosts(hosts), doubt));
  }
  return clauses.empty() ? "nothing is left running" : join(clauses, "; ");
}

std::vector<LiveHost> HostTable::live(Instant now) const {
  std::vector<LiveHost> all;
  for (const Host& host : hosts_) {
    const char* link = host.state == State::connecting ? "connecting" : "closed";
    if (host.state == State::connected) {
      link = now - host.heard > suspect_silence ? "silent" : "connected";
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

void HostTable::greet(size_t host, const protocol::Hello& hello) {
  Host& greeted = hosts_[host];
  greeted.state = State::connected;
  greeted.directory = Directory::tended;
  greeted.supervisor = hello;
  greeted.doubt.clear();
  greeted.redial.reset();
}

void HostTable::fail_to_connect(size_t host) {
  hosts_[host].cut_off = hosts_[host].lost = true;
  if (hosts_[host].doubt.empty()) return clear(host);
  hosts_[host].state = State::unconfirmed;
}

void HostTable::note_hangup(const Hangup& hangup) {
  Host& host = hosts_[hangup.host];
  host.cut_off = true;
  host.has_connection = false;
  if (hangup.status &&
      (hangup.status->success() || hangup.status->code == protocol::worker_died_code))
    return;
  host.directory = hangup.status ? Directory::dirty : Directory::unknown;
  actions_.record(HostDirty{host.spec.number});
}

void HostTable::sweep(size_t host, bool patient) {
  hosts_[host].state = State::sweeping;
  hosts_[host].directory = Directory::tended;
  actions_.add(Sweep{.host = host, .patient = patient});
}

void HostTable::clear(size_t host) {
  hosts_[host].state = State::cleared;
  actions_.record(HostCleared{hosts_[host].spec.number});
}

void HostTable::give_up(size_t host, Instant now, std::string doubt) {
  Host& lost = hosts_[host];
  if (lost.state == State::cleared) actions_.record(HostDirty{lost.spec.number});
  lost.state = State::unconfirmed;
  lost.doubt = doubt.empty() ? sweep_advice() : std::move(doubt);
  lost.cut_off = lost.lost = true;
  last_given_up_ = now;
  drop(host);
}

void HostTable::drop(size_t host) {
  hosts_[host].has_connection = false;
  actions_.add(Drop{host});
}

void HostTable::stop_connecting(Instant now) {
  for (const size_t host : in(State::connecting)) {
    hosts_[host].cut_off = true;
    if (!hosts_[host].doubt.empty()) {
      give_up(host, now, hosts_[host].doubt);
      continue;
    }
    drop(host);
    clear(host);
  }
}

std::string HostTable::sweep_advice() const {
  return strf("`drover kill {}` tries again", job_);
}

std::vector<size_t> HostTable::reopen(const HostChange& change, Instant now) {
  // If no host took the order to stop, they may all be writing a checkpoint among themselves.
  const bool patient = in(State::cleared).empty() && change.empty();
  std::vector<Host> before = std::exchange(hosts_, {});
  last_unsettled_ = 0;
  std::vector<size_t> kept;
  for (size_t was = 0; was < before.size(); ++was) {
    const size_t index = hosts_.size();
    const bool has_spare = change.spares.contains(was);
    if (change.covers(was) && before[was].state == State::unconfirmed)
      retired_[before[was].doubt].push_back(before[was].spec.name);
    if (change.covers(was) && !has_spare) {
      actions_.add(Retire{index});
      continue;
    }
    Host& host = hosts_.emplace_back(std::move(before[was]));
    const Redial redial{.how = {.host = index, .sweep = !has_spare, .patient = patient},
                        .due = now};
    if (has_spare) {
      host = {.spec = change.spares.at(was), .redial = redial};
    } else if (host.cut_off) {
      host = {.spec = host.spec,
              .directory = std::min(host.directory, Directory::dirty),
              .doubt = host.doubt,
              .redial = redial};
    } else {
      host.state = State::connected;
      host.heard = now;
      host.took_stop = false;
      kept.push_back(index);
    }
  }
  return kept;
}

void HostTable::redial(Instant now) {
  const bool network_is_up = in(State::connected).size() > silent(now, suspect_silence).size();
  for (const size_t host : in(State::connecting)) {
    std::optional<Redial>& next = hosts_[host].redial;
    if (!next || now < next->due.value_or(Instant::max())) continue;
    next->due.reset();
    next->network_was_up = network_is_up || hosts_.size() == 1;
    hosts_[host].has_connection = true;
    actions_.add(next->how);
  }
}

std::vector<size_t> HostTable::close() {
  std::vector<size_t> dirty;
  for (size_t index = 0; index < hosts_.size(); ++index) {
    Host& host = hosts_[index];
    if (host.has_connection) actions_.record(HostDirty{host.spec.number});
    if (!host.has_connection && host.directory == Directory::dirty) dirty.push_back(index);
    if ((host.has_connection || host.directory == Directory::unknown) &&
        host.state == State::cleared) {
      host.state = State::unconfirmed;
      host.doubt = sweep_advice();
    }
  }
  return dirty;
}

}  // namespace drover::launcher
