#include "launcher/plan/addresses.hpp"

#include <algorithm>
#include <functional>

#include "base/text.hpp"

namespace drover::launcher {

namespace {

bool is_loopback(const protocol::Interface& interface) {
  return interface.address.starts_with("127.") || interface.address == "::1";
}

bool is_on_link(const protocol::Interface& interface, const std::string& address) {
  const auto subnet = Subnet::parse(strf("{}/{}", interface.address, interface.prefix_bits));
  return subnet && subnet->contains(address);
}

/// Whether every host has an interface of that kind.
bool all_have(std::span<const Site> sites,
              const std::function<bool(const protocol::Interface&)>& is_of_kind) {
  return std::ranges::all_of(sites, [&](const Site& site) {
    return std::ranges::any_of(site.prepared.interfaces, is_of_kind);
  });
}

/// The lower, the sooner it is tried. IPv6 comes before any IPv4 only if it can on every host,
/// since Gloo cannot mix the two families.
int preference(const protocol::Interface& interface, std::span<const Site> sites) {
  const auto is_private_six = [](const protocol::Interface& other) {
    return contains(other.address, ":") && !is_loopback(other) && is_private(other.address);
  };
  if (is_private_six(interface)) return all_have(sites, is_private_six) ? 1 : 4;
  if (is_private(interface.address)) return contains(interface.address, ":") ? 4 : 0;
  const bool is_shared = all_have(sites, [&](const protocol::Interface& other) {
    return is_on_link(interface, other.address);
  });
  return (contains(interface.address, ":") ? 5 : 2) + (is_shared ? 0 : 1);
}

}  // namespace

std::vector<protocol::Interface> AddressSearch::candidates(std::span<const Site> sites, size_t host,
                                                           const std::optional<Subnet>& network) {
  std::multimap<std::tuple<int, int, bool>, protocol::Interface> ranked;
  for (const protocol::Interface& interface : sites[host].prepared.interfaces) {
    // Hosts that are reached on loopback are one machine.
    if (network ? !network->contains(interface.address)
                : is_loopback(interface) && !interface.carries_ssh)
      continue;
    ranked.emplace(std::tuple(network ? 0 : preference(interface, sites), -interface.megabits,
                              !interface.carries_ssh),
                   interface);
  }
  std::vector<protocol::Interface> usable;
  usable.reserve(ranked.size());
  for (const auto& [rank, interface] : ranked) usable.push_back(interface);
  return usable;
}

std::vector<size_t> find_exposed_hosts(std::span<const Site> sites) {
  std::vector<size_t> exposed;
  bool is_one_subnet = true;
  for (size_t host = 0; host < sites.size(); ++host) {
    const protocol::Interface& data = sites[host].data;
    if (!is_private(data.address)) exposed.push_back(host);
    is_one_subnet &=
        is_on_link(data, sites[0].data.address) && is_on_link(sites[0].data, data.address);
  }
  return is_one_subnet ? std::vector<size_t>() : exposed;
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
