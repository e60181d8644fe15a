#pragma once

// Who runs where. Planning does no I/O.

#include <span>

#include "launcher/workload/workload.hpp"

namespace drover::launcher {

struct PlannedProcess {
  std::string name;
  protocol::Role role = protocol::Role::trainer;
  size_t host = 0;
  int number = 0;   ///< A server's number, or the rank of a trainer or of a sampler's trainer.
  int sampler = 0;  ///< A sampler's number among its trainer's.
  ProcessTraits traits;
};

/// One attempt's placement of a job on its hosts. Preflight makes it, and then it does not change.
struct Plan {
  std::shared_ptr<const JobSpec> spec;
  std::vector<HostSpec> machines;  ///< By host. A spare may stand in for one of the cluster file's.
  std::vector<protocol::HostLayout> hosts;
  int samplers = 0;  ///< For each trainer.
  /// Host by host: servers, then each trainer and its samplers, then any command.after.
  std::vector<PlannedProcess> processes;
  std::map<std::string, size_t, std::less<>> by_name;

  const Config& config() const { return spec->config; }
  const Workload& workload() const { return *spec->workload; }
  ProcessTraits trainers() const { return workload().traits(protocol::Role::trainer); }
  bool on_gpus() const { return hosts.front().on_gpus; }

  int ranks() const { return hosts.back().ranks.end; }
  /// The number of trainers and samplers.
  int clients() const { return ranks() * (1 + samplers); }

  budget::Footprint needs(size_t host) const { return workload().memory(*this, host); }
  const std::string& host_name(size_t host) const { return machines[host].name; }
  /// "gpu[1-3],big".
  std::string host_names(std::span<const size_t> some) const;
  /// "trainer-1 on gpu2".
  std::string where(size_t process) const;
  /// "trainer-0, trainer-2 and 5 more".
  std::string process_names(std::span<const size_t> some) const;
  std::vector<size_t> in_role(protocol::Role role) const;
  std::optional<size_t> find(std::string_view name) const;
};

/// What a host has for a job.
struct HostResources {
  int gpus = 0;
  int cores = 1;
  uint64_t memory = 0;
};

/// Hosts whose number of trainers is not set get one for each of their GPUs. `resources` is by
/// host, or empty.
Plan place(std::shared_ptr<const JobSpec> spec, std::vector<HostSpec> machines,
           std::span<const HostResources> resources);
/// The plan before any host has been asked, which assumes that none has a GPU.
Plan make_plan(JobSpec spec);

}  // namespace drover::launcher
