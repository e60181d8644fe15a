#include "launcher/job/barrier.hpp"

namespace drover {

Barrier::Barrier(const Plan& plan)
    : plan_(plan),
      gate_(plan.trainers().passes_gates() ? Gate::started : Gate::connected),
      servers_(plan.hosts.back().servers.end) {}

std::optional<Release> Barrier::arrive(size_t process, const Reached& reached) {
  if (open_ || reached.gate != gate_) return std::nullopt;
  const PlannedProcess& planned = plan_.processes[process];
  if (planned.role == Role::server && gate_ == Gate::started)
    servers_.at(planned.number) = reached.address;
  arrived_.insert(process);
  const size_t later = plan_.workload().has_after_step() ? plan_.hosts.size() : 0;
  if (arrived_.size() + later < plan_.processes.size()) return std::nullopt;

  Release release{.gate = gate_};
  if (gate_ == Gate::started) release.servers = servers_;
  arrived_.clear();
  open_ = gate_ == Gate::connected;
  if (!open_) gate_ = static_cast<Gate>(static_cast<int>(gate_) + 1);
  return release;
}

std::vector<size_t> Barrier::missing() const {
  std::vector<size_t> absent;
  for (size_t process = 0; process < plan_.processes.size(); ++process) {
    if (!has_arrived(process) && plan_.processes[process].role != Role::after)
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

}  // namespace drover
