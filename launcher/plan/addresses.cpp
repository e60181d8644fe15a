#include "launcher/plan/addresses.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover::launcher {

std::vector<protocol::Interface> AddressSearch::candidates(
    const std::vector<protocol::Interface>& interfaces, const std::optional<Subnet>& network) {
  std::vector<protocol::Interface> usable;
  for (const protocol::Interface& interface : interfaces) {
    // Hosts that are reached on loopback are one machine.
    const bool loopback = interface.address.starts_with("127.") || interface.address == "::1";
    if (network ? network->contains(interface.address) : !loopback || interface.carries_ssh) {
      usable.push_back(interface);
    }
  }
  // IPv4 comes first on every host, since Gloo cannot mix the two families.
  std::ranges::stable_sort(usable, {}, [](const protocol::Interface& interface) {
    return std::tuple(contains(interface.address, ":"), -interface.megabits,
                      !interface.carries_ssh);
  });
  return usable;
}

void AddressSearch::add(size_t host, std::vector<protocol::Interface> candidates,
                        protocol::ProbeTarget target) {
  entries_[host] = {.candidates = std::move(candidates), .target = std::move(target)};
}

std::optional<protocol::Probe> AddressSearch::begin_round() {
  protocol::Probe order{.timeout = probe_timeout};
  for (auto& [host, entry] : entries_) {
    if (entry.reached || entry.tried == entry.candidates.size()) continue;
    entry.reached = true;
    entry.target.address = entry.candidates[entry.tried++].address;
    order.targets.push_back(entry.target);
  }
  if (order.targets.empty()) return std::nullopt;
  for (const auto& [host, entry] : entries_) awaited_.insert(host);
  return order;
}

void AddressSearch::note(size_t host, const protocol::Probed& result) {
  awaited_.erase(host);
  for (const protocol::ProbeFailure& failure : result.failures) {
    if (!entries_.contains(failure.host)) continue;
    Entry& entry = entries_.at(failure.host);
    entry.reached = false;
    entry.failures.push_back({.from = host, .to = failure});
  }
}

std::optional<protocol::Interface> AddressSearch::chosen(size_t host) const {
  const auto found = entries_.find(host);
  if (found == entries_.end() || !found->second.reached) return std::nullopt;
  return found->second.candidates[found->second.tried - 1];
}

std::vector<BrokenPath> AddressSearch::broken_paths() const {
  std::vector<BrokenPath> paths;
  for (const auto& [host, entry] : entries_) {
    if (!entry.reached) paths.insert(paths.end(), entry.failures.begin(), entry.failures.end());
  }
  std::ranges::stable_sort(
      paths, {}, [](const BrokenPath& path) { return std::pair(path.from, path.to.host); });
  return paths;
}

}  // namespace drover::launcher
