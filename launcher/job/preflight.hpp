#pragma once

#include "launcher/job/events.hpp"
#include "protocol/footprint.hpp"

namespace drover {

/// Gathers what every host has to say, and then finds addresses for those that answered. It goes on
/// past a problem, so that all of them are reported at once.
class Preflight {
 public:
  /// A later attempt keeps the first one's trainers and device.
  Preflight(Plan& plan, const Identity& identity, bool placed);

  // Each of these returns the probe that the hosts should run next, if it is time for one.
  std::optional<Probe> note(size_t host, const Prepared& prepared);
  std::optional<Probe> note(const Obstacle& obstacle);
  std::optional<Probe> note(size_t host, const Probed& probed);

  bool done() const { return done_; }
  const std::vector<Site>& sites() const { return sites_; }
  const std::vector<Incident>& problems() const { return problems_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// The hosts that take part in probes.
  const std::set<size_t>& probers() const { return probers_; }

 private:
  std::optional<Probe> answered(size_t host);
  void examine(size_t host, const Footprint& total);
  std::optional<Probe> next_round();

  Plan& plan_;
  const Identity& identity_;
  bool placed_;
  std::vector<Site> sites_;
  std::set<size_t> answered_;
  std::set<size_t> prepared_;
  std::set<size_t> probers_;
  AddressSearch search_;
  std::vector<Incident> problems_;
  std::vector<std::string> warnings_;
  bool done_ = false;
};

}  // namespace drover
