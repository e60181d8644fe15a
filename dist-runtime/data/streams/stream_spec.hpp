#pragma once

#include "dist-runtime/data/sampling/examples.hpp"

namespace drover {

/// A stream of batches that a trainer asks of its samplers. All ranks open the same streams, and
/// each gets its share of the seeds.
struct StreamSpec {
  SeedSpec seeds;
  BatchSpec batch;
  int batch_size = 1;
  int epochs = 1;
  uint64_t first_batch = 0;  ///< Where it begins, counting through the epochs.
  /// The steps that the trainer has taken before that, from which its samplers count theirs. The
  /// two differ once a job has been resumed with another number of steps to an epoch.
  uint64_t steps_before = 0;
  bool skips_hot_rows = false;  ///< Whether to leave out the rows that the trainer's GPU holds.
};

}  // namespace drover
