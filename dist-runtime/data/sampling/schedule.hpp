#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "dist-runtime/data/batch/batch.hpp"
#include "dist-runtime/graph/share.hpp"

namespace drover::data {

/// Who trains on what, and when. The examples, in order of id, are cut into one share for each
/// rank. All ranks take the same number of steps, and one that has run out gets empty batches.
class Schedule {
 public:
  Schedule(uint64_t examples, int ranks, int batch_size);

  graph::Share share(int rank) const { return graph::share_of(examples_, rank, ranks_); }
  uint32_t steps_per_epoch() const { return steps_; }
  /// The step's range within the rank's share.
  graph::Share batch(int rank, uint32_t step) const { return batch_of(share(rank).count, step); }
  /// The number of examples in the step, over all ranks.
  uint64_t global_batch(uint32_t step) const;
  /// Batches are numbered from the job's start.
  BatchTag tag(uint64_t number, int rank) const;

 private:
  graph::Share batch_of(uint64_t share, uint32_t step) const;

  uint64_t examples_;
  uint64_t ranks_;
  uint64_t batch_size_;
  uint32_t steps_;
};

/// The key of one batch.
inline Key batch_key(uint64_t seed, Purpose purpose, BatchTag tag) {
  return Key(seed, purpose).at(tag.epoch).at(tag.step).at(tag.rank);
}

/// The key of a layer's evaluation. It is fixed, so that epochs are compared on the same
/// neighbourhoods.
inline Key evaluation_key(uint64_t seed, uint64_t layer) {
  return Key(seed, Purpose::evaluation).at(layer);
}

}  // namespace drover::data
