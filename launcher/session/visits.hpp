#pragma once

// Reaching the hosts of a job that has no launcher any more.

#include "launcher/record/facts.hpp"
#include "launcher/session/remote.hpp"

namespace drover::launcher {

/// Runs `helper` for `count` hosts at once, each over a new connection. `machine` is the one that
/// launched the job. Returns the failures, by the helper's number.
std::map<size_t, std::string> visit_hosts(const Access& access, const std::string& machine,
                                          size_t count,
                                          const std::function<Task<>(Dialer&, size_t)>& helper);

/// What is to be done on one host, in this order. With nothing to do, it only runs a command there.
struct Errand {
  HostSpec host;
  std::vector<std::string> awaited;  ///< Jobs of which to find out whether they still run.
  std::vector<std::string> fenced;
  std::vector<std::string> swept;
  bool patient = false;            ///< Whether a sweep lets the trainers save their work.
  std::vector<std::string> paths;  ///< To measure.
  bool removes = false;            ///< Whether those are removed too.
  bool forced = false;             ///< Even with the only copy of what a job wrote.
  bool uninstalls = false;         ///< Whether the supervisor is.
};

/// These may be handed to a coordinator, for hosts that only it can reach.
struct Errands {
  static constexpr std::string_view tag = "errands";
  Access access;
  std::string machine;
  std::vector<Errand> all;
};

struct ErrandOutcome {
  std::string failure;
  std::string advice;
  bool still_running = false;
  std::vector<std::optional<uint64_t>> sizes;  ///< As from Remote::measure().
};

std::vector<ErrandOutcome> run_errands(const Errands& errands);

}  // namespace drover::launcher
