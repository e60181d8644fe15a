#include "budget/footprint.hpp"

#include <algorithm>
#include <bit>

#include "base/units.hpp"
#include "catalog/tasks.hpp"

namespace drover::budget {

std::string hidden_table(size_t layer) {
  return layer % 2 == 0 ? "hidden.even" : "hidden.odd";
}

std::vector<TableSpec> tables_of(const catalog::TrainSpec& train) {
  std::vector<TableSpec> tables;
  if (train.is_command || train.task.of_edges || (train.edges && train.lists_rows)) return tables;
  const size_t layers = train.fanout.size();
  const bool links = catalog::task_kind(train.task).ranks_edges;
  const auto width = static_cast<size_t>(train.hidden);
  for (size_t layer = 0; layer + 1 < std::min<size_t>(layers, 3) && !train.edges; ++layer)
    tables.push_back({hidden_table(layer), width});
  if (train.edges && train.predicts && !links && layers > 1)
    tables.push_back({hidden_table(layers - 2), width});
  if (train.predicts || links) tables.push_back({output_table, kept_width(train)});
  return tables;
}

size_t kept_width(const catalog::TrainSpec& train) {
  if (!catalog::task_kind(train.task).picks_one_class) return train.task.outputs;
  return 2 + (train.keeps_scores ? train.task.outputs : 0);  // The class and its probability.
}

uint64_t embedded_nodes(const catalog::TrainSpec& train, const PartSums& sums, Range parts) {
  uint64_t nodes = train.embedded_types.empty() ? sums.nodes(parts) : 0;
  for (const size_t type : train.embedded_types) nodes += sums.nodes_of(type, parts);
  return nodes;
}

uint64_t table_bytes(const catalog::TrainSpec& train, uint64_t nodes) {
  uint64_t floats = 0;
  for (const TableSpec& table : tables_of(train)) floats += table.width;
  return (nodes * floats * sizeof(float) + 7) / 8 * 8;
}

uint64_t split_edges_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                           Range parts) {
  const uint64_t edge_bytes = (graph.relations() > 1 ? 6 : 4) + (graph.has_edge_columns() ? 4 : 0);
  uint64_t bytes = 0;
  for (int part = parts.begin; part < parts.end && train.task.edge_split.any(); ++part) {
    const graph::PartSpec& spec = graph.parts.at(part);
    bytes += (spec.node_count() + 2) * 8 + spec.message_count() * edge_bytes / 8 * 8;
  }
  return bytes;
}

size_t embedding_stride(const catalog::TrainSpec& train) {
  const size_t width = train.embedding_dim;
  if (width == 0 || train.predicts) return width * sizeof(float);
  return embedding_stride(width, train.embedding_optimizer);
}

size_t embedding_stride(size_t width, catalog::RowOptimizer optimizer) {
  return (optimizer == catalog::RowOptimizer::adam ? 3 * width : width + 1) * sizeof(float);
}

uint64_t default_ring_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                            const PartSums& sums, int samplers, Gathering gathering) {
  // One batch for the trainer and one for each sampler; a GPU has two more in flight.
  const uint64_t batches = std::max(samplers, 1) + (gathering == Gathering::on_host ? 1 : 3);
  const BatchPlan plan = BatchPlan::of_step(train, graph, sums, 1);
  const uint64_t largest =
      batch_bytes(train, graph, largest_batch(train, graph, sums, plan), gathering);
  const uint64_t likely =
      batch_bytes(train, graph, likely_batch(train, graph, sums, plan), gathering);
  const uint64_t ample = std::min(largest, likely + likely / 4);
  return std::min(std::max(batches * ample, std::min(largest, 4 * likely)) + mib,
                  std::max(gib, 256 * mib * samplers));
}

uint64_t staging_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const PartSums& sums) {
  if (train.predicts || train.embedding_dim == 0) return 0;
  const double rows =
      likely_batch(train, graph, sums, BatchPlan::of_step(train, graph, sums, 1)).layers[0].sources;
  const uint64_t most =
      embedded_nodes(train, sums, {.begin = 0, .end = static_cast<int>(graph.parts.size())});
  return (std::min({static_cast<uint64_t>(1.1 * rows), most, most_staged_rows}) *
              train.embedding_dim * sizeof(float) +
          63) /
         64 * 64;
}

std::vector<graph::ColumnSpec> narrow_columns(const graph::Manifest& graph, size_t node_type) {
  const auto cached = graph.cached_column(node_type);
  std::vector<graph::ColumnSpec> columns = graph.columns(node_type);
  std::erase_if(columns, [&](const graph::ColumnSpec& column) {
    return column.row_bytes() == 0 || (cached && column.array == cached->array);
  });
  std::ranges::stable_sort(columns, {}, &graph::ColumnSpec::row_bytes);
  constexpr uint64_t most_bytes = 32;
  size_t count = 0;
  for (uint64_t bytes = 0; count < columns.size(); ++count) {
    bytes += columns[count].row_bytes();
    if (bytes > most_bytes) break;
  }
  columns.resize(count);
  return columns;
}

CacheLayout::CacheLayout(const graph::Manifest& graph, const PartSums& sums, Range own_parts,
                         uint64_t limit)
    : nodes(sums.nodes() - sums.nodes(own_parts)),
      edges(sums.messages() - sums.messages(own_parts)),
      edges_before(sums.messages({.begin = 0, .end = own_parts.begin})),
      cacheable(sums.cacheable_outside(own_parts)),
      relations(graph.relations() > 1) {
  std::vector<uint64_t> strides;  // Powers of two, which align any type's elements.
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    if (const auto column = graph.cached_column(type))
      row_bytes = std::max(row_bytes, column->row_bytes());
    const std::vector<graph::ColumnSpec> columns = narrow_columns(graph, type);
    strides.resize(std::max(strides.size(), columns.size()));
    for (size_t at = 0; at < columns.size(); ++at)
      strides[at] = std::max(strides[at], std::bit_ceil(columns[at].row_bytes()));
  }
  constexpr uint64_t padding = 8;
  const auto padded = [](uint64_t size) { return (size + padding - 1) / padding * padding; };
  uint64_t narrow_bytes = 0;
  for (const uint64_t stride : strides) narrow_bytes += padded(nodes * stride);
  const uint64_t member_bytes = (sums.nodes() / 32 + 1) * 8;
  if (nodes == 0 || limit < member_bytes + padding + row_bytes) return;
  uint64_t room = limit - member_bytes - padding;
  const auto structure_bytes = [&](bool with_columns) {
    return (nodes + 2) * 8 + sums.message_bytes_outside(own_parts, with_columns) +
           edges * (relations ? 6 : 4);
  };
  const auto fits = [&](uint64_t size) {
    return size <= room / 2 || size + cacheable * row_bytes <= room;
  };
  structure = fits(structure_bytes(false));
  edge_columns = fits(structure_bytes(true));
  const bool has_narrow = fits(structure_bytes(edge_columns) + narrow_bytes);
  if (!has_narrow) strides.clear();
  if (structure) room -= structure_bytes(edge_columns) + (has_narrow ? narrow_bytes : 0);
  if (row_bytes > 0) rows = std::min({cacheable, room / row_bytes, uint64_t{INT32_MAX}});
  if (rows == 0 && !structure) return;

  members_at = padded(rows * row_bytes);
  offsets_at = members_at + member_bytes;
  arrays_at = offsets_at + (structure ? (nodes + 2) * 8 : 0);
  sources_at = arrays_at + (structure ? sums.message_bytes_outside(own_parts, edge_columns) : 0);
  for (const uint64_t stride : strides)
    narrow.push_back({std::exchange(sources_at, sources_at + padded(nodes * stride)), stride});
  relations_at = sources_at + (structure ? edges * 4 : 0);
  bytes = relations_at + (structure && relations ? edges * 2 : 0);
}

Footprint& Footprint::operator+=(const Footprint& other) {
  for (const auto field :
       {&Footprint::programs, &Footprint::rings, &Footprint::tables, &Footprint::cache,
        &Footprint::embeddings, &Footprint::model, &Footprint::batches, &Footprint::step,
        &Footprint::evaluation, &Footprint::saving, &Footprint::work, &Footprint::graph,
        &Footprint::best, &Footprint::checkpoint}) {
    this->*field += other.*field;
  }
  embeddings_on_disk |= other.embeddings_on_disk;
  return *this;
}

namespace {

void add_work(Footprint& needs, const catalog::TrainSpec& train, const graph::Manifest& graph,
              const PartSums& sums, const protocol::HostLayout& host, int samplers, int ranks) {
  const uint64_t trainers = host.ranks.size();
  const uint64_t own = sums.nodes(host.parts);
  const uint64_t weights = weight_bytes(train, graph);
  // The weights and their gradient; in training also Adam's two moments, and the best so far.
  needs.model = trainers * weights * (host.on_gpus ? 1 : train.predicts ? 2 : 5);
  needs.saving = trainers * weights * (train.predicts ? 2 : 5);
  needs.evaluation =
      trainers * evaluation_bytes(train, graph, sums, own / trainers + 1,
                                  sums.messages(host.parts) / trainers, ranks > host.ranks.size(),
                                  host.threads, evaluation_samplers(samplers, host));
  if (host.on_gpus) {
    needs.evaluation +=
        trainers * gpu_evaluation_bytes(train, graph, own / trainers + 1,
                                        sums.messages(host.parts) / trainers, samplers);
  }
  needs.evaluation += trainers * (train.listed_bytes + train.result_bytes / ranks);
  // An earlier model's embeddings are found by their keys.
  if (train.embedding_dim > 0 && (train.predicts || !train.init_from.empty()))
    needs.saving += 16 * embedded_nodes(train, sums, host.parts);
  if (!train.predicts) {
    const auto share = [&](uint64_t nodes) {
      return static_cast<double>(nodes) / static_cast<double>(sums.nodes());
    };
    const BatchSize batch =
        likely_batch(train, graph, sums, BatchPlan::of_step(train, graph, sums, ranks));
    const uint64_t listed = catalog::task_kind(train.task).ranks_edges || train.task.of_edges
                                ? 0
                                : 8 * sums.training_nodes(train.task.target) / ranks;
    const uint64_t cached = CacheLayout(graph, sums, host.parts, host.cache_limit).rows;
    needs.batches =
        trainers * samplers *
        (sampler_bytes(train, graph, batch, sums.nodes(), 1 - share(own + cached)) + listed);
    needs.step = trainers * step_bytes(train, graph, batch, 1 - share(own), host);
  }
  // The embeddings' buffers stay between steps.
  needs.work =
      std::max({needs.step, needs.evaluation + (train.embedding_dim > 0 ? needs.step / 2 : 0),
                needs.saving});
  needs.work += needs.work / 8;  // For blocks that are a little larger than their tensors.
}

}  // namespace

Footprint footprint(const catalog::TrainSpec& train, const graph::Manifest& graph,
                    const PartSums& sums, const protocol::HostLayout& host, int samplers,
                    int ranks) {
  if (graph.parts.empty()) return {};
  // Private memory, which the kernel cannot reclaim; most of a trainer's is LibTorch's, or CUDA's.
  const uint64_t trainer_bytes = host.on_gpus ? gib : 64 * mib;
  constexpr uint64_t helper_bytes = 6 * mib;
  const uint64_t trainers = host.ranks.size();
  const CacheLayout cache(graph, sums, host.parts, host.cache_limit);
  const uint64_t helpers = trainers * samplers + host.servers.size();
  Footprint needs{.programs = (train.is_command ? 0 : trainers * trainer_bytes) +
                              helpers * helper_bytes + (trainers + helpers) * 4 * graph.file_bytes,
                  .rings = trainers * (host.ring_bytes + host.staging_bytes +
                                       (host.on_gpus ? sums.nodes() / 4 : 0)),
                  .tables = table_bytes(train, sums.nodes(host.parts)) +
                            split_edges_bytes(train, graph, host.parts),
                  .cache = cache.bytes,
                  .embeddings = embedded_nodes(train, sums, host.parts) * embedding_stride(train),
                  .embeddings_on_disk = host.disk_backlog.has_value()};
  if (train.is_command) {
    needs.tables = id_index_bytes * sums.nodes();
  } else {
    add_work(needs, train, graph, sums, host, std::max(samplers, 1), ranks);
  }
  if (train.embedding_dim > 0 && !train.predicts) {
    needs.best = embedded_nodes(train, sums, host.parts) *
                 (train.embedding_dim * sizeof(float) + 2 * sizeof(int64_t));
  }
  // The weights, the best ones so far, and Adam's two moments.
  if (train.has_checkpoints() && !train.is_command) {
    needs.checkpoint = 4 * weight_bytes(train, graph) + needs.embeddings + needs.best;
  }
  const uint64_t rankers = (cache.rows > 0 && cache.rows < cache.cacheable ? 1 : 0) +
                           (host.on_gpus && !train.is_command ? trainers : 0);
  needs.programs += rankers * ranking_bytes * sums.nodes();
  for (int part = host.parts.begin; part < host.parts.end; ++part) {
    needs.graph += graph.parts.at(part).bytes();
  }
  // Each process has page tables of its own for what they all map.
  needs.programs +=
      (trainers + helpers) * ((needs.graph + needs.tables + needs.cache + needs.embeddings) / 512);
  return needs;
}

}  // namespace drover::budget
