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

/// Finds, for each host, an address that all the others were seen to reach. Each round tries every
/// undecided host's best address that is left.
class AddressSearch {
 public:
  static constexpr Duration probe_timeout = 5s;

  /// A host's interfaces that may carry the job's data, the best first. Private addresses are
  /// better than faster public ones, unless the user has chosen the `network`.
  static std::vector<protocol::Interface> candidates(std::span<const Site> sites, size_t host,
                                                     const std::optional<Subnet>& network);

  /// `candidates` must not be empty.
  void add(size_t host, std::vector<protocol::Interface> candidates, protocol::ProbeTarget target);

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
    std::vector<protocol::Interface> candidates;
    protocol::ProbeTarget target;
    size_t tried = 0;
    bool reached = false;  ///< Every host so far has reached the latest candidate.
    std::vector<BrokenPath> failures;
  };

  std::map<size_t, Entry> entries_;
  std::set<size_t> awaited_;
};

/// The hosts whose data addresses are public; none if all hosts' are on one subnet.
std::vector<size_t> find_exposed_hosts(std::span<const Site> sites);

}  // namespace drover::launcher
