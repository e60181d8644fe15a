#include "protocol/footprint.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace drover {

namespace {

struct BatchBound {
  uint64_t inputs = 0;
  uint64_t indices = 0;
};

uint64_t widest_features(const Manifest& graph) {
  uint64_t widest = 0;
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    widest = std::max(widest, graph.feature_width(type));
  }
  return widest;
}

/// Of the largest batch that has the layers from `first_layer` on.
BatchBound bound_batch(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                       size_t first_layer) {
  const TaskSpec& task = train.task;
  const uint64_t messages = sums.messages();
  uint64_t nodes = std::min<uint64_t>(train.batch_size,
                                      task.links() ? messages : sums.training_nodes(task.target));
  uint64_t indices = nodes * (task.objective == Objective::one_class ? 1 : task.outputs);
  if (task.links()) {
    const uint64_t negatives =
        task.negatives * (task.shared_negatives ? graph.node_types.size() : nodes);
    indices = 4 * nodes + negatives;
    nodes = std::min(2 * nodes + negatives, sums.nodes());
  }
  const uint64_t degree = graph.has_inverses() ? messages : graph.max_degree;
  const bool typed = train.architecture.model == "rgcn" || train.architecture.model == "own";
  for (size_t layer = train.fanout.size(); layer-- > first_layer;) {
    const auto fanout = static_cast<uint64_t>(train.fanout[layer]);  // -1 becomes "no limit".
    const uint64_t edges = std::min(nodes * std::min(fanout, degree), messages);
    indices += nodes + edges * (typed ? 3 : 1);
    nodes = std::min(nodes + edges, sums.nodes());
  }
  return {.inputs = nodes, .indices = indices + 3 * nodes};  // Ids, degrees and types.
}

/// About those of the built-in model.
uint64_t weight_bytes(const TrainSpec& train, const Manifest& graph) {
  const Architecture& shape = train.architecture;
  uint64_t inputs = widest_features(graph) + train.embedding_dim;
  uint64_t floats = train.task.distmult ? graph.relations() * train.task.outputs : 0;
  if (graph.has_node_types()) {
    floats += graph.node_types.size() * std::exchange(inputs, train.hidden) * train.hidden;
  }
  const uint64_t matrices = shape.model == "rgcn" ? shape.bases + 2 : shape.residual ? 3 : 2;
  for (size_t layer = 1; layer <= train.fanout.size(); ++layer) {
    const uint64_t outputs = layer == train.fanout.size() ? train.task.outputs : train.hidden;
    floats += (matrices * std::exchange(inputs, outputs) + 1) * outputs;
  }
  return floats * sizeof(float);
}

/// A row is copied on its way to the model, and its gradient on the way to its owner.
uint64_t step_bytes(const TrainSpec& train, const Manifest& graph, const PartSums& sums) {
  const uint64_t floats = 8 * train.embedding_dim + 3 * widest_features(graph) + train.hidden;
  const uint64_t inputs = train.predicts ? 0 : bound_batch(train, graph, sums, 0).inputs;
  return inputs * floats * sizeof(float) +
         8 * std::min(evaluation_chunk_bytes(train), sums.nodes() * floats);
}

}  // namespace

bool passes_rows_on(const TrainSpec& train, const Manifest& graph) {
  return train.task.links() && train.architecture.model == "plain" &&
         (graph.has_node_types() || graph.feature_width() == 0);
}

std::vector<size_t> table_widths(const TrainSpec& train) {
  std::vector<size_t> widths(std::clamp<size_t>(train.fanout.size(), 1, 3) - 1, train.hidden);
  if (train.predicts && train.task.objective == Objective::one_class) {
    // The class and its probability; and the scores, where there is no hidden layer's output.
    widths.push_back(2 + (train.fanout.size() == 1 ? train.task.outputs : 0));
  } else if (train.predicts || train.task.links()) {
    widths.push_back(train.task.outputs);
  }
  return widths;
}

uint64_t table_bytes(const TrainSpec& train, uint64_t nodes) {
  uint64_t floats = 0;
  for (const size_t width : table_widths(train)) floats += width;
  return (nodes * floats * sizeof(float) + 7) / 8 * 8;
}

uint64_t split_edges_bytes(const TrainSpec& train, const Manifest& graph, Range parts) {
  uint64_t bytes = 0;
  for (int part = parts.begin; part < parts.end && train.task.edge_split.any(); ++part) {
    const PartSpec& spec = graph.parts.at(part);
    bytes += (spec.node_count() + 2) * 8 +
             spec.message_count() * (graph.relations() > 1 ? 6 : 4) / 8 * 8;
  }
  return bytes;
}

size_t embedding_stride(const TrainSpec& train) {
  const size_t width = train.embedding_dim;
  if (width == 0 || train.predicts) return width * sizeof(float);
  return (train.embedding_optimizer == RowOptimizer::adam ? 3 * width : width + 1) * sizeof(float);
}

uint64_t evaluation_chunk_bytes(const TrainSpec& train) {
  return (train.embedding_dim > 0 ? 16 : 64) * mib;
}

uint64_t default_ring_bytes(const TrainSpec& train, const Manifest& graph, int samplers) {
  // One for the trainer and one for each sampler; a GPU has two more on their way.
  const uint64_t batches = std::max(samplers, 1) + (train.on_gpus ? 3 : 1);
  // Fixed rows arrive on the CPU already aggregated, without the input layer's edges.
  const bool aggregated = !train.on_gpus && train.embedding_dim == 0 && train.input_dropout == 0 &&
                          train.architecture.model == "sage" && !graph.has_node_types();
  const BatchBound bound = bound_batch(train, graph, PartSums(graph), aggregated ? 1 : 0);
  const uint64_t floats = bound.inputs * (aggregated ? 2 : 1) * widest_features(graph);
  // A user's model may take either kind of payload.
  const uint64_t largest =
      4 * (bound.indices + floats * (train.architecture.model == "own" ? 2 : 1));
  return std::min(batches * largest + mib, gib);
}

PartSums::PartSums(const Manifest& graph) {
  for (const PartSpec& part : graph.parts) {
    nodes_.push_back(nodes() + part.node_count());
    messages_.push_back(messages() + part.message_count());
  }
  for (size_t type = 0; type < graph.node_types.size(); ++type) {
    training_nodes_.push_back(graph.split_size(Split::train, type));
  }
}

CacheLayout::CacheLayout(const Manifest& graph, const PartSums& sums, Range own_parts,
                         uint64_t limit)
    : nodes(sums.nodes() - sums.nodes(own_parts)),
      edges(sums.messages() - sums.messages(own_parts)),
      edges_before(sums.messages({.begin = 0, .end = own_parts.begin})),
      row_bytes(graph.node_types.size() == 1 ? graph.feature_width() * sizeof(float) : 0),
      labels(graph.node_types.size() == 1 && graph.classes() > 0),
      relations(graph.relations() > 1) {
  constexpr uint64_t padding = 8;
  const uint64_t member_bytes = (sums.nodes() / 32 + 1) * 8;
  const uint64_t structure_bytes = (nodes + 2) * 8 + nodes * 4 + edges * (relations ? 6 : 4);
  if (nodes == 0 || limit < member_bytes + padding + row_bytes) return;
  uint64_t room = limit - member_bytes - padding;
  structure = structure_bytes <= room / 2 || structure_bytes + nodes * row_bytes <= room;
  if (structure) room -= structure_bytes;
  if (row_bytes > 0) rows = std::min({nodes, room / row_bytes, uint64_t{INT32_MAX}});
  if (rows == 0 && !structure) return;

  members_at = (rows * row_bytes + padding - 1) / padding * padding;
  offsets_at = members_at + member_bytes;
  labels_at = offsets_at + (structure ? (nodes + 2) * 8 : 0);
  sources_at = labels_at + (structure ? nodes * 4 : 0);
  relations_at = sources_at + (structure ? edges * 4 : 0);
  bytes = relations_at + (structure && relations ? edges * 2 : 0);
}

Footprint& Footprint::operator+=(const Footprint& other) {
  for (const auto field : {&Footprint::programs, &Footprint::rings, &Footprint::tables,
                           &Footprint::cache, &Footprint::embeddings, &Footprint::steps,
                           &Footprint::graph, &Footprint::best, &Footprint::checkpoint}) {
    this->*field += other.*field;
  }
  embeddings_on_disk |= other.embeddings_on_disk;
  return *this;
}

Footprint footprint(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                    const HostLayout& host, int samplers) {
  // Private memory, which the kernel cannot reclaim; most of a trainer's is LibTorch's.
  constexpr uint64_t trainer_bytes = 64 * mib;
  constexpr uint64_t helper_bytes = 8 * mib;
  const uint64_t trainers = host.ranks.size();
  const CacheLayout cache(graph, sums, host.parts, host.cache_limit);
  Footprint needs{.programs = trainers * trainer_bytes +
                              (trainers * samplers + host.servers.size()) * helper_bytes,
                  .rings = trainers * (train.ring_bytes + (train.on_gpus ? sums.nodes() / 4 : 0)),
                  .tables = table_bytes(train, sums.nodes(host.parts)) +
                            split_edges_bytes(train, graph, host.parts),
                  .cache = cache.bytes,
                  .embeddings = sums.nodes(host.parts) * embedding_stride(train),
                  .embeddings_on_disk = host.disk_backlog.has_value()};
  if (train.embedding_dim > 0) needs.steps = trainers * step_bytes(train, graph, sums);
  if (train.embedding_dim > 0 && !train.predicts) {
    needs.best = sums.nodes(host.parts) * (train.embedding_dim * sizeof(float) + sizeof(int64_t));
  }
  // The weights, the best ones so far, and Adam's two moments.
  if (train.has_checkpoints()) {
    needs.checkpoint = 4 * weight_bytes(train, graph) + needs.embeddings + needs.best;
  }
  const uint64_t rankers =
      (cache.rows > 0 && cache.rows < cache.nodes ? 1 : 0) + (train.on_gpus ? trainers : 0);
  needs.programs += rankers * ranking_bytes * sums.nodes();
  for (int part = host.parts.begin; part < host.parts.end; ++part) {
    needs.graph += graph.parts.at(part).bytes();
  }
  return needs;
}

}  // namespace drover
