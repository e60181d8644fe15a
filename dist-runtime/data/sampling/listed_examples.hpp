#pragma once

#include "dist-runtime/data/sampling/edge_batch.hpp"

namespace drover::data {

/// Examples that a model is to be run on: nodes, or edges of one type.
struct ExampleList {
  std::span<const graph::NodeId> nodes;  ///< For an edge, its source and its target.
  std::span<const graph::Time> times;    ///< One for each example; edges may have none.
  std::span<const float> features;       ///< A row for each edge.
  std::optional<size_t> edge_type;

  size_t size() const { return nodes.size() / (edge_type ? 2 : 1); }
};

/// Makes the batches of runs of such a list.
class ListedExamples {
 public:
  ListedExamples(const graph::Manifest& manifest, const ExampleList& list);

  BatchLayout sample(BatchBuilder& builder, graph::Share run, Key key);
  /// Writes the arrays that the builder does not.
  void fill(const Batch& batch) const;

  /// For nodes: finds the seeds of the run's batch, in which a node at one time comes once. Returns
  /// each example's place among them.
  std::span<const graph::LocalId> find_seeds(graph::Share run);
  std::span<const graph::NodeId> seeds() const { return seeds_.nodes(); }

 private:
  ExampleList list_;
  std::optional<EdgeBatch> edges_;
  TimedIdMap seeds_;
  std::vector<graph::LocalId> places_;
};

}  // namespace drover::data
