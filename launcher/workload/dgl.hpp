#pragma once

#include "launcher/workload/torchrun.hpp"

namespace drover::launcher {

/// [command] with protocol = "dgl": the same program is also DistDGL's servers, and each trainer
/// starts its own samplers.
class DglWorkload final : public TorchrunWorkload {
 public:
  DglWorkload(Command command, Dgl dgl)
      : TorchrunWorkload(std::move(command)), dgl_(std::move(dgl)) {}

  ProcessTraits traits(protocol::Role /*role*/) const override {
    return {.readiness = ProcessTraits::Readiness::connected,
            .is_user_code = true,
            .exits_in_handler = true};
  }
  /// DGL's servers begin to exit only when their last client has.
  Duration parting_time() const override { return 10s; }
  std::optional<std::string> fixed_address(size_t host) const override {
    return dgl_.machines[host].address;
  }
  std::optional<protocol::Problem> check_address(size_t host,
                                                 const protocol::Prepared& prepared) const override;
  std::vector<protocol::Endpoint> server_endpoints(const Plan& plan) const override;
  void prepare(const Plan& plan, size_t host, protocol::Prepare& order) const override;
  void specify(const StartContext& start, protocol::ProcessSpec& spec,
               Variables& variables) const override;

 private:
  Dgl dgl_;
};

}  // namespace drover::launcher
