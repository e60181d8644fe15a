#include "launcher/plan/addresses.hpp"

#include <algorithm>

#include "base/format.hpp"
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

/// Whether the host has an address on the interface's subnet, other than that very one.
bool is_neighbour(const Site& site, const protocol::Interface& interface) {
  return std::ranges::any_of(site.prepared.interfaces, [&](const protocol::Interface& other) {
    return other.address != interface.address && is_on_link(interface, other.address);
  });
}

bool is_on_campus(const protocol::Interface& interface, std::span<const Site> sites, size_t host) {
  return !is_private(interface.address) && std::ranges::all_of(sites, [&](const Site& site) {
    return &site == &sites[host] || is_neighbour(site, interface);
  });
}

std::set<Tier> tiers_of(const protocol::Interface& interface, std::span<const Site> sites,
                        size_t host) {
  const bool is_six = contains(interface.address, ":");
  std::set<Tier> tiers{is_six ? Tier::any_six : Tier::any_four, Tier::any};
  if (is_on_campus(interface, sites, host))
    tiers.insert(is_six ? Tier::campus_six : Tier::campus_four);
  if (!is_private(interface.address)) return tiers;
  // A container bridge is private too, and a probe of it may wait until it times out.
  const bool may_be_bridge =
      !interface.carries_ssh &&
      std::ranges::any_of(sites[host].prepared.interfaces,
                          [&](const auto& other) { return is_on_campus(other, sites, host); }) &&
      std::ranges::none_of(sites, [&](const Site& site) { return is_neighbour(site, interface); });
  if (!may_be_bridge) tiers.insert(is_six ? Tier::private_six : Tier::private_four);
  return tiers;
}

}  // namespace

std::vector<AddressSearch::Candidate> AddressSearch::candidates(
    std::span<const Site> sites, size_t host, const std::optional<Subnet>& network) {
  std::vector<Candidate> usable;
  for (const protocol::Interface& interface : sites[host].prepared.interfaces) {
    // Hosts that are reached on loopback are one machine.
    if (network ? network->contains(interface.address)
                : !is_loopback(interface) || interface.carries_ssh)
      usable.push_back(
          {interface, network ? std::set{Tier::any} : tiers_of(interface, sites, host)});
  }
  std::ranges::stable_sort(usable, {}, [&](const Candidate& candidate) {
    const protocol::Interface& interface = candidate.interface;
    return std::tuple(contains(interface.address, ":"), !network && !is_private(interface.address),
                      -interface.megabits, !interface.carries_ssh);
  });
  return usable;
}

void AddressSearch::add(size_t host, std::vector<Candidate> candidates,
                        protocol::ProbeTarget target) {
  entries_[host] = {.candidates = std::move(candidates), .target = std::move(target)};
}

const AddressSearch::Candidate* AddressSearch::best_of(const Entry& entry) const {
  const auto best = std::ranges::find_if(entry.candidates, [&](const Candidate& candidate) {
    return candidate.tiers.contains(tier_) && !entry.failed.contains(candidate.interface.address);
  });
  return best == entry.candidates.end() ? nullptr : &*best;
}

std::optional<protocol::Probe> AddressSearch::begin_round() {
  const auto has_none = [&](const auto& entry) { return best_of(entry.second) == nullptr; };
  while (tier_ != Tier::any && std::ranges::any_of(entries_, has_none))
    tier_ = static_cast<Tier>(static_cast<int>(tier_) + 1);
  protocol::Probe order{.timeout = probe_timeout};
  for (auto& [host, entry] : entries_) {
    const Candidate* best = best_of(entry);
    if (best == nullptr || !entry.tried.insert(best->interface.address).second) continue;
    entry.target.address = best->interface.address;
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
    entry.failed.insert(entry.target.address);
    entry.failures.push_back({.from = host, .to = failure});
  }
}

std::optional<protocol::Interface> AddressSearch::chosen(size_t host) const {
  const auto found = entries_.find(host);
  const Candidate* best = found == entries_.end() ? nullptr : best_of(found->second);
  return best == nullptr ? std::nullopt : std::optional(best->interface);
}

std::vector<BrokenPath> AddressSearch::broken_paths() const {
  std::vector<BrokenPath> paths;
  for (const auto& [host, entry] : entries_) {
    if (best_of(entry) == nullptr)
      paths.insert(paths.end(), entry.failures.begin(), entry.failures.end());
  }
  std::ranges::stable_sort(
      paths, {}, [](const BrokenPath& path) { return std::pair(path.from, path.to.host); });
  return paths;
}

std::optional<Exposure> find_exposure(std::span<const Site> sites, bool goes_by_name,
                                      const std::optional<Subnet>& network) {
  const auto used_by = [&](const Site& site) -> const protocol::Interface& {
    const auto& all = site.prepared.interfaces;
    const auto first = std::ranges::find(all, site.data.name, &protocol::Interface::name);
    return goes_by_name && first != all.end() ? *first : site.data;
  };
  const bool is_one_subnet = std::ranges::all_of(sites, [&](const Site& site) {
    return is_on_link(used_by(site), used_by(sites[0]).address) &&
           is_on_link(used_by(sites[0]), used_by(site).address);
  });
  for (size_t host = 0; host < sites.size() && !is_one_subnet; ++host) {
    const std::string& address = used_by(sites[host]).address;
    if (!is_private(address) && !(network && network->contains(address)))
      return Exposure{host, address};
  }
  return std::nullopt;
}

std::optional<protocol::Interface> find_faster_link(std::span<const Site> sites) {
  const protocol::Interface& used = sites[0].data;
  for (const protocol::Interface& other : sites[0].prepared.interfaces) {
    if (is_private(used.address) && other.megabits > 2 * used.megabits &&
        is_on_campus(other, sites, 0))
      return other;
  }
  return std::nullopt;
}

}  // namespace drover::launcher
