#pragma once

// The memory that the bundled runtime needs: the launcher budgets it, and the runtime reserves it.

#include <algorithm>
#include <cstdint>

#include "budget/part_sums.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "protocol/job_layout.hpp"

namespace drover {

/// A column that evaluation writes: `width` floats for every node.
struct TableSpec {
  std::string name;
  size_t width = 0;
};

/// The table that has a hidden layer's output, until the layer after the next overwrites it.
std::string hidden_table(size_t layer);
/// The table that has the last layer's output, for links and for `predict`.
inline constexpr const char* output_table = "outputs";

std::vector<TableSpec> tables_of(const TrainSpec& train);
uint64_t table_bytes(const TrainSpec& train, uint64_t nodes);

/// A part's edges without those that the job itself holds out, at the most. They lie behind the
/// tables: offsets, sources and then types. 0 for a job that uses the edges as they are stored.
uint64_t split_edges_bytes(const TrainSpec& train, const Manifest& graph, Range parts);

/// The bytes of one node's embedding, with its optimizer's state behind it.
size_t embedding_stride(const TrainSpec& train);

/// Room for a few of the batches that these settings give, within 1 GiB.
uint64_t default_ring_bytes(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                            int samplers, bool on_gpus);

/// What choosing the likeliest nodes takes for each node of the graph, for a while.
inline constexpr uint64_t ranking_bytes = 12;

/// How a host's cache is used: the features of some of the other hosts' nodes and, if that takes at
/// most half of it, the edges and labels of all. Only having all of those saves a round trip.
/// Of a graph with several node types it holds no features.
struct CacheLayout {
  CacheLayout() = default;
  CacheLayout(const Manifest& graph, const PartSums& sums, Range own_parts, uint64_t limit);
  CacheLayout(const Manifest& graph, Range own_parts, uint64_t limit)
      : CacheLayout(graph, PartSums(graph), own_parts, limit) {}

  uint64_t nodes = 0;         ///< Of the other hosts.
  uint64_t edges = 0;         ///< At the most.
  uint64_t edges_before = 0;  ///< Those of the hosts before this one.
  uint64_t row_bytes = 0;
  uint64_t rows = 0;
  bool structure = false;
  bool labels = false;     ///< Whether that has them, as it does where all nodes have a class.
  bool relations = false;  ///< And the edges' types.

  // The rows come first.
  uint64_t members_at = 0;
  uint64_t offsets_at = 0;
  uint64_t labels_at = 0;
  uint64_t sources_at = 0;
  uint64_t relations_at = 0;
  uint64_t bytes = 0;  ///< At most the limit, and 0 if nothing fits.
};

struct Footprint {
  uint64_t programs = 0;  ///< What the processes hold before they do any work.
  uint64_t rings = 0;
  uint64_t tables = 0;
  uint64_t cache = 0;
  uint64_t embeddings = 0;  ///< With their optimizer's state, whether in memory or on disk.
  bool embeddings_on_disk = false;
  uint64_t model = 0;    ///< The weights, and the optimizer's state.
  uint64_t batches = 0;  ///< The samplers' buffers.
  // A trainer does one of these at a time.
  uint64_t step = 0;
  uint64_t evaluation = 0;
  uint64_t saving = 0;  ///< Or loading.
  uint64_t work = 0;    ///< The most of those, and a margin.

  /// The host's parts. They are mapped, so the kernel can evict them, at the price of speed.
  uint64_t graph = 0;

  /// On its disk: the best model's embeddings, and its share of one checkpoint.
  uint64_t best = 0;
  uint64_t checkpoint = 0;

  /// What the host must have free.
  uint64_t required() const {
    return programs + rings + tables + cache + model + batches + work +
           (embeddings_on_disk ? 0 : embeddings);
  }
  bool is_step_largest() const { return step >= std::max(evaluation, saving); }
  Footprint& operator+=(const Footprint& other);
};

Footprint footprint(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                    const HostLayout& host, int samplers, int ranks);

}  // namespace drover
