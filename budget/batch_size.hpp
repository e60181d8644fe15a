// How large a job's batches are, worked out from the graph's manifest alone.
#pragma once

#include <span>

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

/// With sampling by time: how many of a batch's edges, in order of time, share a set of negatives.
inline size_t edges_sharing_negatives(size_t edges, size_t negatives) {
  return std::max(negatives, (edges + 31) / 32);
}

/// What a batch is sampled around.
struct BatchPlan {
  /// A training step of one of `ranks` ranks.
  static BatchPlan of_step(const catalog::TrainSpec& train, const graph::Manifest& graph,
                           const PartSums& sums, int ranks);

  double examples = 0;
  double negatives = 0;
  std::span<const int> fanout;
  bool of_edges = false;  ///< Whether each example has two ends.
};

/// An upper bound on every dimension of a batch.
BatchSize largest_batch(const catalog::TrainSpec& train, const graph::Manifest& graph,
                        const PartSums& sums, const BatchPlan& plan);

/// The largest batch that is at all likely. The estimate follows the sampled neighbours from hop to
/// hop through the graph's degree classes, as if each fell on any node of its class. Where
/// neighbours have neighbours in common, real batches are smaller. For a graph without degree
/// classes it is largest_batch().
BatchSize likely_batch(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const PartSums& sums, const BatchPlan& plan);

/// The largest in-degree over the edges that carry messages, or a bound on it.
uint64_t greatest_degree(const graph::Manifest& graph, const PartSums& sums);

}  // namespace drover::budget
