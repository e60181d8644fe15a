#include "launcher/job/tuning.hpp"

namespace drover::launcher {

std::string tuning_advice(const Plan& plan, const protocol::EpochReport& epoch) {
  const protocol::EpochCosts& costs = epoch.costs;
  const auto takes = [&](double seconds, double share) { return seconds > share * epoch.seconds; };
  if (takes(costs.waiting_seconds, 0.3)) {
    const bool misses = costs.remote_rows - costs.cached_rows > costs.remote_rows / 4;
    return misses
               ? "trainers wait for batches: a larger graph.cache, or more roles.samplers"
               : "trainers wait for batches: more roles.samplers, if the hosts have cores to spare";
  }
  if (plan.ranks() > 1 && takes(costs.all_reduce_seconds, 0.3)) {
    return "trainers wait for one another: a larger train.batch_size, unless `drover status` shows "
           "a straggler or the hosts have no cores to spare";
  }
  if (plan.trainers().is_user_code || !takes(costs.compute_seconds, 0.7)) return "";
  if (plan.config().train.precision == catalog::Precision::bf16)
    return plan.on_gpus() ? "" : "compute takes most of the time: more roles.threads";
  return plan.on_gpus() ? "compute takes most of the time: train.precision = \"bf16\""
                        : "compute takes most of the time: more roles.threads, or "
                          "train.precision = \"bf16\" if the hosts' CPUs have avx512_bf16";
}

}  // namespace drover::launcher
