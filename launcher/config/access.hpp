#pragma once

#include <string>
#include <string_view>

namespace drover::launcher {

/// Job records store these names.
enum class Transport { ssh, local, slurm, openssh };
std::string_view name(Transport transport);

/// The properties of a transport that the rest of the launcher depends on.
struct TransportTraits {
  /// All hosts are the launch machine, and share its memory, disks and GPUs.
  bool one_machine = false;
  /// The hosts are a scheduler's allocation. The scheduler signals all of a job's processes at
  /// once, and the allocation does not outlast the job.
  bool scheduled = false;
};

/// How hosts are reached. It is kept in the job's record, so that `kill` can reach them too.
struct Access {
  Transport transport = Transport::ssh;
  std::string ssh_config;  ///< Empty: ssh's own.
  std::string scratch = "~/.cache/drover";
  std::string prefix;  ///< Where the hosts have a Drover of their own, if that is to be used.
  bool accept_new_host_keys = false;
  std::string slurm_job;
  std::string own_host;  ///< The name of the host that is the coordinator itself, and needs no SSH.

  TransportTraits traits() const;
};

}  // namespace drover::launcher
