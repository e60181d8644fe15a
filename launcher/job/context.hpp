#pragma once

#include "launcher/job/restart_policy.hpp"

namespace drover::launcher {

enum class Goal { run, check };

/// What lasts through a job's phases.
struct JobContext {
  JobContext(const Plan& first, Identity name, Goal purpose, Instant start)
      : spec(first.spec),
        identity(std::move(name)),
        goal(purpose),
        now(start),
        hosts(first.machines, identity.job, actions),
        restarts(spec->config, hosts),
        attempt(std::make_unique<Attempt>(first, std::vector<Site>(first.hosts.size()), now)),
        saved_step(spec->lineage.saved_step) {}

  const Plan& plan() const { return attempt->plan; }

  const std::shared_ptr<const JobSpec> spec;
  Identity identity;
  const Goal goal;
  Instant now;  ///< Stands still while the launcher itself is held up.
  Actions actions;
  HostTable hosts;
  RestartPolicy restarts;
  std::unique_ptr<Attempt> attempt;
  std::optional<uint64_t> saved_step;  ///< That of the last checkpoint.
  std::set<std::string> metric_names;  ///< Those that later ranks have reported.
  bool unwanted = false;               ///< Somebody has asked for the job's end.
  bool hurried = false;                ///< And for it to be killed.
};

}  // namespace drover::launcher
