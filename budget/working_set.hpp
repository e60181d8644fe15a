// The private memory in which a trainer and its samplers do their work. The factors follow the
// tensors and buffers that the runtime makes, and `./dev bench memory` compares the sums with real
// peaks.
#pragma once

#include "base/units.hpp"
#include "budget/batch_size.hpp"

namespace drover::budget {

/// An estimate of the bytes of the built-in model's weights.
uint64_t weight_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph);

/// Where a batch's input rows are put together.
enum class Gathering {
  on_host,
  on_gpu,
  from_gpu_cache,  ///< On a GPU that holds all of them, so that the batch has none.
};

/// The bytes that a batch takes in its trainer's ring.
uint64_t batch_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                     const BatchSize& batch, Gathering gathering);

/// The most gradients that reach a server through shared memory in a step: one call's list of
/// nodes.
inline constexpr uint64_t most_staged_rows = 1'000'000;

/// The bytes of a step's activations and their gradients, and of the embeddings in transit.
uint64_t step_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                    const BatchSize& batch, double remote_share, const protocol::HostLayout& host);

/// The bytes of a sampler's buffers. `remote_share` is the fraction of rows from other hosts.
uint64_t sampler_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const BatchSize& batch, uint64_t nodes, double remote_share);

/// The memory needed to evaluate a chunk of nodes in one layer. The runtime sizes its chunks by it.
struct ChunkCost {
  ChunkCost(const catalog::TrainSpec& train, const graph::Manifest& graph, size_t layer_number,
            bool several_hosts, int threads);
  /// For a GPU: the chunk's memory there, and on the host at least that of its batch and output.
  static ChunkCost on_gpu(const catalog::TrainSpec& train, const graph::Manifest& graph,
                          size_t layer_number);
  static ChunkCost in_ring(const catalog::TrainSpec& train, const graph::Manifest& graph,
                           size_t layer_number, Gathering gathering);

  uint64_t bytes(uint64_t targets, uint64_t edges) const {
    return targets * per_target + edges * per_edge + std::min(targets + edges, nodes) * per_source;
  }
  /// The most bytes of a chunk's batch, on the CPU.
  uint64_t batch_limit() const { return limit / 3; }
  /// A node with more edges than this is evaluated in pieces of this size.
  uint64_t edges_in_piece() const { return std::max<uint64_t>(limit / (per_edge + per_source), 1); }

  uint64_t nodes = 0;
  uint64_t per_target = 0;
  uint64_t per_edge = 0;
  uint64_t per_source = 0;
  uint64_t limit = 0;  ///< The most bytes for one chunk.

 private:
  ChunkCost() = default;
};

/// The most bytes of a batch whose seeds a GPU's trainer lists, apart from its header.
inline constexpr uint64_t listed_batch_bytes = 16 * mib;
/// The ring for so many batches of listed seeds, of which the largest has these bytes.
uint64_t listed_ring_bytes(const graph::Manifest& graph, uint64_t largest, uint64_t batches);

/// How many of a trainer's samplers work on its evaluation. More would only take memory.
inline int evaluation_samplers(int samplers, const protocol::HostLayout& host) {
  return host.on_gpus ? samplers : std::min(samplers, std::max(host.threads / 2, 1));
}

/// The chunks in which evaluation samples around examples.
struct ExampleChunk {
  ExampleChunk(const catalog::TrainSpec& train, const graph::Manifest& graph, const PartSums& sums);

  size_t examples = 512;
  uint64_t batch_limit = 0;  ///< A chunk whose batch has more bytes is halved.
  uint64_t bytes = 0;        ///< All that a chunk takes.
  uint64_t ahead_bytes = 0;  ///< What each sampler that works ahead adds to that.
};

/// The evaluation memory of a trainer that has `own` nodes, with `edges` incoming edges in all, and
/// of its samplers.
uint64_t evaluation_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                          const PartSums& sums, uint64_t own, uint64_t edges, bool several_hosts,
                          int threads, int samplers);
/// What a GPU's trainer and its samplers need on top of that.
uint64_t gpu_evaluation_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                              uint64_t own, uint64_t edges, int samplers);

}  // namespace drover::budget
