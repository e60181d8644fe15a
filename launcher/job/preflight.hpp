#pragma once

#include "budget/footprint.hpp"
#include "launcher/job/events.hpp"

namespace drover::launcher {

/// Gathers every host's report, and then finds addresses for the hosts that answered. It goes on
/// past a problem, so that all problems are reported at once.
class Preflight {
 public:
  /// With `placed`, keeps the draft's trainers and device. If `choices` has an entry for each host,
  /// they are kept as far as they fit.
  Preflight(Plan draft, Identity identity, bool placed, std::vector<Choice> choices);

  // Each of these returns the probe that the hosts should run next, if it is time for one.
  std::optional<protocol::Probe> note(size_t host, const protocol::Prepared& prepared);
  std::optional<protocol::Probe> note(const Obstacle& obstacle);
  std::optional<protocol::Probe> note(size_t host, const protocol::Probed& probed);

  bool done() const { return done_; }
  /// The plan, fitted to the hosts once all have answered.
  const Plan& plan() const { return plan_; }
  const std::vector<Site>& sites() const { return sites_; }
  const std::vector<Incident>& problems() const { return problems_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  /// Of hosts whose own workspaces have other scripts than the launch machine.
  std::vector<std::string> script_warnings() const;
  /// The hosts that take part in probes.
  const std::set<size_t>& probers() const { return probers_; }

 private:
  std::optional<protocol::Probe> answered(size_t host);
  void examine(size_t host, const budget::Footprint& total);
  std::optional<protocol::Probe> next_round();
  /// Gloo and NCCL do not encrypt, so only the user may choose a public network for them.
  void check_exposure();

  Plan plan_;
  Identity identity_;
  bool placed_;
  std::vector<Choice> choices_;
  std::vector<Site> sites_;
  std::set<size_t> answered_;
  std::set<size_t> prepared_;
  std::set<size_t> probers_;
  AddressSearch search_;
  std::vector<Incident> problems_;
  std::vector<std::string> warnings_;
  bool done_ = false;
};

}  // namespace drover::launcher
