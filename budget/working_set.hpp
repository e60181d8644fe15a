// The private memory in which a trainer and its samplers do their work. The factors follow the
// tensors and buffers that the runtime makes, and `./dev bench memory` compares the sums with real
// peaks.
#pragma once

#include "budget/batch_size.hpp"

namespace drover {

/// About those of the built-in model.
uint64_t weight_bytes(const TrainSpec& train, const Manifest& graph);

/// What a batch takes in its trainer's ring.
uint64_t batch_bytes(const TrainSpec& train, const Manifest& graph, const BatchSize& batch,
                     bool on_gpus);

/// The activations of a step and their gradients, with the embeddings on their way.
uint64_t step_bytes(const TrainSpec& train, const Manifest& graph, const BatchSize& batch,
                    double remote_share, const HostLayout& host);

/// A sampler's buffers. `remote_share` is that of the rows which come from other hosts.
uint64_t sampler_bytes(const TrainSpec& train, const Manifest& graph, const BatchSize& batch,
                       uint64_t nodes, double remote_share);

/// What evaluating some nodes in one layer takes. The runtime cuts its work by this.
struct ChunkCost {
  ChunkCost(const TrainSpec& train, const Manifest& graph, size_t layer_number, bool several_hosts);

  uint64_t bytes(uint64_t targets, uint64_t edges) const {
    return targets * per_target + edges * per_edge + std::min(targets + edges, nodes) * per_source;
  }
  /// A node with more edges is evaluated in pieces of so many.
  uint64_t edges_in_piece() const { return std::max<uint64_t>(limit / (per_edge + per_source), 1); }

  uint64_t nodes = 0;
  uint64_t per_target = 0;
  uint64_t per_edge = 0;
  uint64_t per_source = 0;
  uint64_t limit = 0;  ///< For a chunk.
};

/// For a trainer that evaluates its share of `own` nodes, and `edges` that end in those.
uint64_t evaluation_bytes(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                          uint64_t own, uint64_t edges, bool several_hosts, int threads);

}  // namespace drover
