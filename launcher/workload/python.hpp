#pragma once

#include "launcher/workload/torchrun.hpp"

namespace drover::launcher {

/// [graph] and [command]: the user's script as the trainer, beside Drover's servers and samplers.
/// It is started as under torchrun, and joins the job through the Python package.
class PythonWorkload final : public TorchrunWorkload {
 public:
  using TorchrunWorkload::TorchrunWorkload;

  ProcessTraits traits(protocol::Role role) const override;
  bool has_graph() const override { return true; }
  bool has_results() const override { return true; }
  Fingerprint fingerprint(const JobSpec& spec) const override;
  protocol::HostLayout common_layout(const JobSpec& spec, bool any_gpus) const override;
  budget::Footprint memory(const Plan& plan, size_t host) const override;
  void prepare(const Plan& plan, size_t host, protocol::Prepare& order) const override;
  void specify(const StartContext& start, protocol::ProcessSpec& spec,
               Variables& variables) const override;
};

}  // namespace drover::launcher
