#pragma once

#include "budget/working_set.hpp"
#include "dist-runtime/train/rank.hpp"

namespace drover::train {

/// What a rank computes of one layer in an evaluation.
struct EvaluatedLayer {
  const Rank& rank;
  size_t number = 0;
  std::vector<graph::NodeId> targets;

  int fanout() const { return rank.train().eval_fanout[number]; }
  Key key() const { return data::evaluation_key(rank.train().seed, number); }
  /// The fanout by whose samples the relations are weighted, or -1.
  int weighting_fanout() const;
  data::BatchSpec batch_spec() const;
  uint64_t edges_of(graph::NodeId node) const;
  std::span<const graph::NodeId> nodes_of(graph::Share chunk) const {
    return std::span(targets).subspan(chunk.first, chunk.count);
  }

  /// The cost of a chunk to the trainer, and to whoever samples it.
  budget::ChunkCost host_cost() const;
  /// Cuts the targets into chunks within all the costs' limits. A hub above one is a chunk alone.
  std::vector<graph::Share> chunks(std::initializer_list<budget::ChunkCost> costs) const;
  /// Calls `visit` with the sources of each target.
  void visit_sources(const std::function<void(std::span<const uint32_t>)>& visit) const;
  /// The embeddings of a batch's inputs, if the layer takes them.
  std::span<float> embeddings(std::span<const graph::NodeId> inputs) const;
};

}  // namespace drover::train
