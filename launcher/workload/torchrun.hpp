#pragma once

#include "launcher/workload/workload.hpp"

namespace drover {

/// [command]: the user's own program, started once for each trainer with torchrun's variables.
class TorchrunWorkload : public Workload {
 public:
  explicit TorchrunWorkload(Command command) : command_(std::move(command)) {}

  ProcessTraits traits(Role /*role*/) const override { return {.is_users = true}; }
  bool has_after_step() const override { return !command_.after.empty(); }
  Fingerprint fingerprint(const JobSpec& spec) const override;
  void prepare(const Plan& plan, size_t host, Prepare& order) const override;
  void specify(const StartContext& start, ProcessSpec& spec, Variables& variables) const override;

 private:
  Command command_;
};

/// The programs that the command will run, as far as that shows without running it.
std::vector<std::string> programs_of(const Command& command);

}  // namespace drover
