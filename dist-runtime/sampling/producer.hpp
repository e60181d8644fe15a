#pragma once

#include <span>
#include <vector>

#include "dist-runtime/batch/hot_set.hpp"
#include "dist-runtime/batch/ring.hpp"
#include "dist-runtime/sampling/examples.hpp"
#include "dist-runtime/sampling/schedule.hpp"
#include "dist-runtime/store/graph_access.hpp"

namespace drover {

/// One of a trainer's producers: it makes every `producers`-th batch, from number `producer` on.
struct Production {
  const TrainSpec& train;
  const Schedule& schedule;
  Examples& examples;
  int rank = 0;
  int producer = 0;
  int producers = 1;
  bool own_page = false;  ///< Whether the progress page's step is the producer's to set.
  std::optional<HotSet> hot;
};

/// Fills the ring with this producer's batches, from the ring's beginning to the last epoch, or
/// until it is closed.
void produce(GraphAccess graph, const Production& production, Ring& ring, Progress progress);

}  // namespace drover
