#include "dist-runtime/data/sampling/schedule.hpp"

#include <algorithm>

namespace drover::data {
namespace {

uint64_t divide_up(uint64_t total, uint64_t divisor) {
  return (total + divisor - 1) / divisor;
}

}  // namespace

Schedule::Schedule(uint64_t examples, int ranks, int batch_size)
    : examples_(examples),
      ranks_(ranks),
      batch_size_(batch_size),
      steps_(static_cast<uint32_t>(divide_up(divide_up(examples, ranks_), batch_size_))) {}

graph::Share Schedule::batch_of(uint64_t share, uint32_t step) const {
  const uint64_t first = std::min(share, step * batch_size_);
  return {.first = first, .count = std::min(batch_size_, share - first)};
}

uint64_t Schedule::global_batch(uint32_t step) const {
  const uint64_t shorter = examples_ / ranks_;
  const uint64_t longer_shares = examples_ % ranks_;
  return longer_shares * batch_of(shorter + 1, step).count +
         (ranks_ - longer_shares) * batch_of(shorter, step).count;
}

BatchTag Schedule::tag(uint64_t number, int rank) const {
  return {.epoch = static_cast<uint32_t>(number / steps_),
          .step = static_cast<uint32_t>(number % steps_),
          .rank = static_cast<uint32_t>(rank)};
}

}  // namespace drover::data
