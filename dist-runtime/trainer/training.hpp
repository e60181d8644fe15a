#pragma once

#include "dist-runtime/batch/pipeline.hpp"
#include "dist-runtime/process/member.hpp"
#include "dist-runtime/trainer/evaluator.hpp"

namespace drover {

/// One rank's loop over the epochs. Rank 0 reports for the job, and saves the best model.
class Training {
 public:
  Training(Link& link, const Member& member, const Schedule& schedule, Pipeline& batches,
           Learner& learner, Evaluator& evaluator, Group& group);

  Finished run();

 private:
  EpochReport train_epoch(int epoch);
  void step();
  /// Over all ranks, of the epoch that began then.
  EpochCosts sum_costs(Instant start, uint64_t collective_microseconds);
  std::string save(const std::vector<NamedArray>& weights, int epoch) const;

  Link& link_;
  const Member& member_;
  const Schedule& schedule_;
  Pipeline& batches_;
  Learner& learner_;
  Evaluator& evaluator_;
  Group& group_;
  Progress progress_;
  uint64_t steps_ = 0;
  Instant next_report_;
  // Of this epoch.
  Clock::duration waited_{};
  Traffic traffic_;
};

}  // namespace drover
