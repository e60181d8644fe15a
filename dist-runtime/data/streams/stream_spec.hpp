#pragma once

#include "dist-runtime/data/sampling/examples.hpp"

namespace drover::data {

/// A stream of batches that a trainer asks of its samplers. All ranks open the same streams, and
/// each gets its share of the seeds.
struct StreamSpec {
  SeedSpec seeds;
  BatchSpec batch;
  int batch_size = 1;
  int epochs = 1;
  uint64_t first_batch = 0;  ///< The batch to start from, counted over all epochs.
  /// The steps that the trainer took before `first_batch`; its samplers count on from here. The two
  /// numbers differ once a job has been resumed with another number of steps to an epoch.
  uint64_t steps_before = 0;
  bool skips_hot_rows = false;  ///< Whether to leave out the rows that the trainer's GPU holds.
};

}  // namespace drover::data
