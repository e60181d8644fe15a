#pragma once

#include "tests/harness/fake_host.hpp"

namespace drover::testing {

/// A real slurmctld on the first fake host, and a slurmd on each, with four made-up GPUs.
class Slurm {
 public:
  static bool available();
  /// Returns once the nodes are idle. `launch_machine` is where the commands will run.
  Slurm(const TemporaryDirectory& files, const std::vector<std::unique_ptr<FakeHost>>& hosts,
        const NetworkNamespace& launch_machine);

  /// For SLURM_CONF.
  const std::string& configuration() const { return configuration_; }
  /// Runs one of Slurm's commands on the launch machine.
  Outcome run(const Words& command) const;
  /// Of all the nodes. Returns the job's number.
  std::string allocate() const;

 private:
  Words enter_;
  size_t nodes_;
  std::string configuration_;
  std::vector<Program> daemons_;
};

}  // namespace drover::testing
