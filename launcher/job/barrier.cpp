#include "launcher/job/barrier.hpp"

namespace drover::launcher {

Barrier::Barrier(const Plan& plan)
    : plan_(plan),
      gate_(plan.trainers().passes_gates() ? protocol::Gate::started : protocol::Gate::connected),
      servers_(plan.hosts.back().servers.end) {}

std::optional<protocol::Release> Barrier::arrive(size_t process, const protocol::Reached& reached) {
  if (open_ || reached.gate != gate_) return std::nullopt;
  const PlannedProcess& planned = plan_.processes[process];
  if (planned.role == protocol::Role::server && gate_ == protocol::Gate::started)
    servers_.at(planned.number) = reached.address;
  arrived_.insert(process);
  const size_t later = plan_.workload().has_after_step() ? plan_.hosts.size() : 0;
  if (arrived_.size() + later < plan_.processes.size()) return std::nullopt;

  protocol::Release release{.gate = gate_};
  if (gate_ == protocol::Gate::started) release.servers = servers_;
  arrived_.clear();
  open_ = gate_ == protocol::Gate::connected;
  if (!open_) gate_ = static_cast<protocol::Gate>(static_cast<int>(gate_) + 1);
  return release;
}

std::vector<size_t> Barrier::missing() const {
  std::vector<size_t> absent;
  for (size_t process = 0; process < plan_.processes.size(); ++process) {
    if (!has_arrived(process) && plan_.processes[process].role != protocol::Role::after)
      absent.push_back(process);
  }
  return absent;
}

std::vector<size_t> Barrier::set(const std::string& key, const std::string& value) {
  values_[key] = value;
  auto waiters = waiting_.extract(key);
  return waiters ? std::move(waiters.mapped()) : std::vector<size_t>();
}

std::optional<std::string> Barrier::get(size_t process, const std::string& key) {
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  waiting_[key].push_back(process);
  return std::nullopt;
}

}  // namespace drover::launcher
