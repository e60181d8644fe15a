#pragma once

// The memory that the bundled runtime needs: the launcher budgets it, and the runtime reserves it.

#include <algorithm>
#include <cstdint>

#include "budget/working_set.hpp"
#include "dist-runtime/graph/manifest.hpp"
#include "protocol/job_layout.hpp"

namespace drover::budget {

/// A column that evaluation writes: `width` floats for every node.
struct TableSpec {
  std::string name;
  size_t width = 0;
};

/// The table that has a hidden layer's output, until the layer after the next overwrites it.
std::string hidden_table(size_t layer);
/// The table that has the last layer's output, for links and for `predict`.
inline constexpr const char* output_table = "outputs";

std::vector<TableSpec> tables_of(const catalog::TrainSpec& train);
/// The width of a row of the output table.
size_t kept_width(const catalog::TrainSpec& train);
uint64_t table_bytes(const catalog::TrainSpec& train, uint64_t nodes);

/// What a command's job has in place of the tables, for each node of the whole graph: its original
/// number, and its place in their order.
inline constexpr uint64_t id_index_bytes = 12;
/// How many tables of embeddings a command may create.
inline constexpr size_t most_embedding_tables = 256;

/// An upper bound on the bytes of the parts' edges, without those that the job itself holds out.
/// They are stored after the tables: offsets, sources, rows and then types. 0 for a job that uses
/// the edges as they are stored.
uint64_t split_edges_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                           Range parts);

/// How many of the parts' nodes have embeddings, if any do.
uint64_t embedded_nodes(const catalog::TrainSpec& train, const PartSums& sums, Range parts);
/// The bytes of one node's embedding, followed by its optimizer state.
size_t embedding_stride(const catalog::TrainSpec& train);
size_t embedding_stride(size_t width, catalog::RowOptimizer optimizer);

/// Room for a few of the batches that these settings give, within 1 GiB or 256 MiB a sampler.
uint64_t default_ring_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                            const PartSums& sums, int samplers, Gathering gathering);

/// HostLayout::staging_bytes: room for a likely batch's gradients.
uint64_t staging_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const PartSums& sums);

/// The temporary memory that choose_hot_nodes() needs for each node of the graph.
inline constexpr uint64_t ranking_bytes = 12;

/// A node type's labels, times, masks and the like: its other columns than the
/// Manifest::cached_column(), as far as they fit in a few bytes for each node.
std::vector<graph::ColumnSpec> narrow_columns(const graph::Manifest& graph, size_t node_type);

/// The layout of a host's cache: the features of some remote nodes and, if they take at most half
/// of the cache, the edges of all remote nodes (the "structure"). A partial structure would save no
/// round trip. It includes the edges' columns if those fit by the same rule, and then likewise the
/// nodes' narrow_columns().
struct CacheLayout {
  CacheLayout() = default;
  CacheLayout(const graph::Manifest& graph, const PartSums& sums, Range own_parts, uint64_t limit);
  CacheLayout(const graph::Manifest& graph, Range own_parts, uint64_t limit)
      : CacheLayout(graph, PartSums(graph), own_parts, limit) {}

  uint64_t nodes = 0;         ///< The nodes on other hosts.
  uint64_t edges = 0;         ///< An upper bound on those nodes' edges.
  uint64_t edges_before = 0;  ///< The edges of the hosts before this one.
  uint64_t cacheable = 0;     ///< The nodes on other hosts that have features.
  uint64_t row_bytes = 0;     ///< The room for a row: that of the widest node type.
  uint64_t rows = 0;
  bool structure = false;
  bool relations = false;  ///< Whether the structure includes edge types.
  bool edge_columns = false;

  /// An array with a row for each remote node. The Nth has the Nth of each type's narrow_columns().
  struct NarrowArray {
    uint64_t at = 0;
    uint64_t stride = 0;
  };
  std::vector<NarrowArray> narrow;  ///< Empty if they do not fit.

  // Byte offsets of the cache's arrays. The feature rows come first, at offset 0.
  uint64_t members_at = 0;
  uint64_t offsets_at = 0;
  uint64_t sources_at = 0;
  uint64_t arrays_at = 0;  ///< Part by part, a copy of each of Manifest::message_arrays().
  uint64_t relations_at = 0;
  uint64_t bytes = 0;  ///< At most the limit, and 0 if nothing fits.
};

struct Footprint {
  uint64_t programs = 0;  ///< What the processes hold before they do any work.
  uint64_t rings = 0;     ///< And the staged gradients.
  uint64_t tables = 0;
  uint64_t cache = 0;
  uint64_t embeddings = 0;  ///< With optimizer state, whether in memory or on disk.
  bool embeddings_on_disk = false;
  uint64_t model = 0;    ///< The weights, and the optimizer's state.
  uint64_t batches = 0;  ///< The samplers' buffers.
  // A trainer does only one of these three at a time.
  uint64_t step = 0;
  uint64_t evaluation = 0;
  uint64_t saving = 0;  ///< Saving or loading.
  uint64_t work = 0;    ///< The largest of the three, plus a margin.

  /// The host's parts. They are mapped, so the kernel can evict them, at the price of speed.
  uint64_t graph = 0;

  /// Disk space: the best model's embeddings, and the host's share of one checkpoint.
  uint64_t best = 0;
  uint64_t checkpoint = 0;

  /// The memory that the host must have free.
  uint64_t required() const {
    return programs + rings + tables + cache + model + batches + work +
           (embeddings_on_disk ? 0 : embeddings);
  }
  bool is_step_largest() const { return step >= std::max(evaluation, saving); }
  Footprint& operator+=(const Footprint& other);
};

Footprint footprint(const catalog::TrainSpec& train, const graph::Manifest& graph,
                    const PartSums& sums, const protocol::HostLayout& host, int samplers,
                    int ranks);

}  // namespace drover::budget
