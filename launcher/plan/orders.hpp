#pragma once

// What each host is told, given the plan.

#include "launcher/plan/plan.hpp"
#include "protocol/runtime.hpp"

namespace drover::launcher {

/// What preflight learned about a host.
struct Site {
  protocol::Prepared prepared;
  protocol::Interface data;       ///< For traffic between the job's processes.
  std::set<std::string> seen_as;  ///< The addresses from which its probes came to other hosts.
};

/// Identifies a job and its current attempt.
struct Identity {
  std::string job;
  std::string secret;  ///< For the runtime's gRPC calls.
  int attempt = 1;
  int restarts = 0;  ///< Not every new attempt uses up a restart.
};

/// What decides how an attempt's processes are started.
struct StartContext {
  const Plan& plan;
  const Identity& identity;
  std::span<const Site> sites;
  size_t nccl_rung = 0;  ///< Of nccl_ladder().
};

std::string probe_token(const Identity& identity, const HostSpec& host);
/// Whether all of the job's processes can meet on the loopback address.
bool on_one_machine(const Plan& plan);
int threads_per_trainer(const Plan& plan, size_t host, int cores);
protocol::Prepare prepare_order(const Plan& plan, const Identity& identity, size_t host);
protocol::Watch watch_order(std::span<const Site> sites);

protocol::Start start_order(const StartContext& start, size_t host);
/// The order that starts command.after.
protocol::Start after_order(const StartContext& start, size_t host);
protocol::Assignment assignment(const Plan& plan, const Identity& identity,
                                std::span<const Site> sites, size_t process);
protocol::JobConfig job_config(const Plan& plan, const Identity& identity,
                               std::span<const Site> sites, std::optional<uint64_t> saved_step);

}  // namespace drover::launcher
