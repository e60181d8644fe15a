#pragma once

#include "launcher/workload/workload.hpp"

namespace drover::launcher {

/// [command]: the user's own program, started once for each trainer with torchrun's variables.
class TorchrunWorkload : public Workload {
 public:
  explicit TorchrunWorkload(Command command) : command_(std::move(command)) {}

  ProcessTraits traits(protocol::Role /*role*/) const override { return {.is_user_code = true}; }
  bool has_after_step() const override { return !command_.after.empty(); }
  Fingerprint fingerprint(const JobSpec& spec) const override;
  void prepare(const Plan& plan, size_t host, protocol::Prepare& order) const override;
  void specify(const StartContext& start, protocol::ProcessSpec& spec,
               Variables& variables) const override;

 private:
  Command command_;
};

/// The programs that the command will run, as far as that shows without running it.
std::vector<std::string> programs_of(const Command& command);

}  // namespace drover::launcher
