#pragma once

#include "base/certificates.hpp"
#include "launcher/job/forecast.hpp"
#include "launcher/job/hang_watch.hpp"
#include "launcher/job/passes.hpp"
#include "launcher/job/watchdog.hpp"

namespace drover::launcher {

/// One placement of the job, and what has become of its processes. A restart begins another, and so
/// does a preflight that has made a new plan.
struct Attempt {
  Attempt(Plan placed, std::vector<Site> found, Instant now)
      : plan(std::move(placed)),
        sites(std::move(found)),
        barrier(plan),
        watchdog(plan, now),
        hangs(plan, now),
        forecast(plan),
        passes(plan) {}
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() = default;

  Case evidence() const {
    return {.plan = plan, .sites = sites, .incidents = incidents, .strangers = strangers};
  }
  /// A probe that failed because a supervisor or its host was lost says nothing of the network.
  void excuse_paths();
  std::vector<LiveProcess> live() const;

  const Plan plan;
  const std::vector<Site> sites;
  Barrier barrier;
  Watchdog watchdog;
  HangWatch hangs;
  Forecast forecast;
  PassCheck passes;
  std::vector<Incident> incidents;
  std::vector<protocol::Stranger> strangers;  ///< The first that each of the user's processes had.
  std::optional<CertificateAuthority> authority;  ///< Made when a process first asks.

  std::optional<Instant> opened;       ///< When the barrier opened.
  std::optional<uint64_t> saved_step;  ///< That of the newest checkpoint that this attempt wrote.
  bool stepped = false;
  bool saved_last = false;   ///< The trainers have written their last checkpoint, and stopped.
  bool after_begun = false;  ///< command.after has been started.
  std::set<size_t>
      reported;  ///< Trainers that have sent Finished. The user's code has yet to exit.
  std::set<size_t> finished;
  Collect results;
};

Planned listing(const Plan& plan);

}  // namespace drover::launcher
