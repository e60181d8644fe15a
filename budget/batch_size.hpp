// How large a job's batches are, worked out from the graph's manifest alone.
#pragma once

#include "budget/part_sums.hpp"
#include "protocol/job_layout.hpp"

namespace drover {

struct LayerSize {
  double targets = 0;
  double sources = 0;
  double edges = 0;
};

struct BatchSize {
  double examples = 0;
  double negatives = 0;
  std::vector<LayerSize> layers;  ///< Input layer first.
};

/// No batch is larger in any respect.
BatchSize largest_batch(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                        int ranks);

/// The largest that is at all likely. It follows the picks from hop to hop through the graph's
/// degree classes, as if each fell on any node of its class. Where neighbours have neighbours in
/// common, real batches are smaller. For a graph without degree classes it is largest_batch().
BatchSize likely_batch(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                       int ranks);

/// The most messages that end in one node, or a bound on that.
uint64_t greatest_degree(const Manifest& graph, const PartSums& sums);

}  // namespace drover
