#pragma once

#include "launcher/workload/workload.hpp"

namespace drover::launcher {

/// [graph] and [train]: Drover's servers, samplers and trainers, which train a model or predict.
class BuiltinWorkload final : public Workload {
 public:
  explicit BuiltinWorkload(bool predicts) : predicts_(predicts) {}

  ProcessTraits traits(protocol::Role role) const override;
  bool has_graph() const override { return true; }
  bool has_results() const override { return true; }
  bool has_builtin_trainer() const override { return true; }
  Fingerprint fingerprint(const JobSpec& spec) const override;
  protocol::HostLayout common_layout(const JobSpec& spec, bool any_gpus) const override;
  uint64_t ring_bytes(const Plan& plan) const override;
  budget::Footprint memory(const Plan& plan, size_t host) const override;
  void prepare(const Plan& plan, size_t host, protocol::Prepare& order) const override;
  void specify(const StartContext& start, protocol::ProcessSpec& spec,
               Variables& variables) const override;

 private:
  bool predicts_;
};

}  // namespace drover::launcher
