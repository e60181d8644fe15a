#pragma once

#include <map>
#include <set>

#include "launcher/plan/orders.hpp"

namespace drover::launcher {

/// One host could not reach another.
struct BrokenPath {
  size_t from = 0;
  protocol::ProbeFailure to;
};

/// The kinds of address, the best first. All hosts use one kind, since Gloo cannot mix IPv4 with
/// IPv6. A campus is a public subnet that all hosts are on.
enum class Tier { private_four, private_six, campus_four, campus_six, any_four, any_six, any };

/// Finds, for each host, an address that all the others were seen to reach. Each round tries every
/// host's best address that is left, in the best tier in which all hosts have one left.
class AddressSearch {
 public:
  static constexpr Duration probe_timeout = 5s;

  struct Candidate {
    protocol::Interface interface;
    std::set<Tier> tiers;
  };

  /// A host's interfaces that may carry the job's data, the best first. Within a `network` that
  /// the user has chosen, only speed counts.
  static std::vector<Candidate> candidates(std::span<const Site> sites, size_t host,
                                           const std::optional<Subnet>& network);

  /// `candidates` must not be empty.
  void add(size_t host, std::vector<Candidate> candidates, protocol::ProbeTarget target);

  /// The next probe, to send to every host; none when the search is over.
  std::optional<protocol::Probe> begin_round();
  void note(size_t host, const protocol::Probed& result);
  bool awaits(size_t host) const { return awaited_.contains(host); }
  bool round_complete() const { return awaited_.empty(); }

  // The results, once the search is over.
  std::optional<protocol::Interface> chosen(size_t host) const;
  /// The failed probes of the hosts that have no address.
  std::vector<BrokenPath> broken_paths() const;

 private:
  struct Entry {
    std::vector<Candidate> candidates;
    protocol::ProbeTarget target;
    std::set<std::string> tried;
    std::set<std::string> failed;
    std::vector<BrokenPath> failures;
  };

  /// Null if the host has none left in this tier.
  const Candidate* best_of(const Entry& entry) const;

  std::map<size_t, Entry> entries_;
  std::set<size_t> awaited_;
  Tier tier_ = Tier::private_four;
};

/// A public address that unencrypted traffic would use, outside a campus and the user's `network`.
struct Exposure {
  size_t host = 0;
  std::string address;
};

/// A library that `goes_by_name` is told only the interface, and takes its first address.
std::optional<Exposure> find_exposure(std::span<const Site> sites, bool goes_by_name,
                                      const std::optional<Subnet>& network);

/// A campus link of the first host's that is much faster than the private one which it uses.
std::optional<protocol::Interface> find_faster_link(std::span<const Site> sites);

}  // namespace drover::launcher
