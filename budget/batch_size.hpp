// How large a job's batches are, worked out from the graph's manifest alone.
#pragma once

#include "budget/part_sums.hpp"
#include "protocol/job_layout.hpp"

namespace drover::budget {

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

/// An upper bound on every dimension of a batch.
BatchSize largest_batch(const catalog::TrainSpec& train, const graph::Manifest& graph,
                        const PartSums& sums, int ranks);

/// The largest batch that is at all likely. The estimate follows the sampled neighbours from hop to
/// hop through the graph's degree classes, as if each fell on any node of its class. Where
/// neighbours have neighbours in common, real batches are smaller. For a graph without degree
/// classes it is largest_batch().
BatchSize likely_batch(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const PartSums& sums, int ranks);

/// The largest in-degree over the edges that carry messages, or a bound on it.
uint64_t greatest_degree(const graph::Manifest& graph, const PartSums& sums);

}  // namespace drover::budget
