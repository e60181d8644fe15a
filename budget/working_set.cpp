#include "budget/working_set.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "budget/footprint.hpp"
#include "budget/real.hpp"
#include "catalog/models.hpp"
#include "catalog/tasks.hpp"

namespace drover::budget {
namespace {

/// The bytes of `words` 32-bit values.
uint64_t bytes_of(double words) {
  return static_cast<uint64_t>(std::min(4 * words, 0x1p60));
}

double widest_features(const graph::Manifest& graph) {
  uint64_t widest = 0;
  for (size_t type = 0; type < graph.node_types.size(); ++type)
    widest = std::max(widest, graph.feature_width(type));
  return real(widest);
}

double floats_in(const catalog::BlockFloats& floats, const LayerSize& size) {
  return floats.target * size.targets + floats.edge * size.edges + floats.source * size.sources;
}

/// One layer: the model's own part, and what Drover puts around it.
struct Layer {
  Layer(const catalog::TrainSpec& spec, const graph::Manifest& manifest, size_t number)
      : train(spec),
        graph(manifest),
        model(catalog::model_kind(spec)),
        first(number == 0),
        last(number + 1 == spec.fanout.size()),
        stored(first ? widest_features(graph) : train.hidden),
        projected(first && catalog::projects_inputs(train, graph)),
        in(first && !projected ? stored + train.embedding_dim : train.hidden),
        out(last ? real(train.model_outputs()) : train.hidden),
        own(model.cost({.train = train,
                        .last = last,
                        .in = in,
                        .out = out,
                        .relations = real(graph.relations()),
                        .means_given = first && aggregated() && !has_input_block(),
                        .learns_rows = learns_rows()})) {}

  /// Whether the sampler takes the sums, so that the trainer sees no source's features.
  bool aggregated() const {
    return slots() > 1 && !train.edges &&
           (!first || (stored > 0 && train.input_dropout == 0 && !projected));
  }
  /// How many rows' widths a target then has.
  double slots() const { return 1 + real(model.sums(train, graph.relations())); }
  bool has_input_block() const { return !aggregated() || (first && train.embedding_dim > 0); }

  double edge_width() const { return train.edges ? train.edges->width : 0; }
  double edge_encoding() const { return edge_width() > 0 ? catalog::edge_encoding : 0; }

  bool learns_rows() const { return !first || train.embedding_dim > 0 || projected; }

  double weights() const {
    if (catalog::passes_rows_on(train, graph)) return 0;
    return ((own.matrices + (train.residual && in != out ? 1 : 0)) * in + 1) * out +
           edge_encoding() * (edge_width() + real(graph.relations()) + out);
  }

  // The next three functions match LayerCost's fields of the same names.
  catalog::BlockFloats kept() const {
    catalog::BlockFloats floats = own.kept;
    floats.target += out * (1 + (train.residual ? 1 : 0) + (train.layer_norm && !last ? 1 : 0));
    floats +=
        {.target = edge_width() > 0 ? edge_encoding() + 2 * out : 0, .edge = 2 * edge_encoding()};
    if (!first) return floats;
    const double embedding = train.embedding_dim;
    floats.source += embedding > 0 && stored > 0 && !aggregated() ? stored + embedding : 0;
    if (projected) floats.source += train.hidden + embedding;
    return floats;
  }

  catalog::BlockFloats passing() const {
    catalog::BlockFloats floats = own.passing;
    floats.edge += edge_encoding();
    if (projected) floats.source += 2 * train.hidden;
    if (first && aggregated()) floats.target += slots() * train.embedding_dim;
    return floats;
  }

  catalog::BlockFloats gradients() const {
    catalog::BlockFloats floats = own.gradients;
    floats.target += out * (train.residual || train.layer_norm ? 2 : 1);
    floats.edge += 2 * edge_encoding();
    const bool sums_embeddings = first && aggregated() && train.embedding_dim > 0;
    if (learns_rows())
      floats.source += own.row_gradients * (sums_embeddings ? train.embedding_dim : in);
    if (sums_embeddings) floats.target += 2 * slots() * (stored + train.embedding_dim);
    return floats;
  }

  /// What each thread of a matrix product holds: copies of the weights, and some rows.
  double scratch(double copies, double rows, int threads) const {
    return std::clamp<double>(std::floor(rows / 192), 1, threads) * copies *
           (weights() + 96 * (own.source_product.value_or(out) + in));
  }

  /// With few threads, rows are cut into more shares than threads, each with a gradient of its own.
  double further_gradients(double rows, int threads) const {
    const double shares = threads == 1 ? 1 : std::min(std::floor(rows / 1024), 16.0);
    return std::max(shares - threads, 0.0) * weights();
  }

  const catalog::TrainSpec& train;
  const graph::Manifest& graph;
  const catalog::ModelKind& model;
  bool first;
  bool last;
  double stored;  ///< The width of the rows that are fetched for the layer.
  bool projected;
  double in;
  double out;
  catalog::LayerCost own;
};

double loss_words(const catalog::TrainSpec& train, const BatchSize& batch) {
  const catalog::TaskSpec& task = train.task;
  const double outputs = real(task.outputs);
  if (!catalog::task_kind(task).ranks_edges) {
    return batch.examples * (outputs * (catalog::task_kind(task).picks_one_class ? 4 : 10) +
                             (task.of_edges ? 16 * train.hidden : 0));
  }
  const double scores = batch.examples * (task.shared_negatives ? batch.negatives : task.negatives);
  return 4 * (2 * batch.examples + batch.negatives) * outputs + 5 * scores;
}

uint64_t held_out_examples(const catalog::TaskSpec& task, const PartSums& sums) {
  if (!task.relation) return 0;
  return sums.examples(*task.relation, graph::Split::valid) +
         sums.examples(*task.relation, graph::Split::test);
}

uint64_t metrics_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const PartSums& sums, uint64_t edges) {
  const catalog::TaskSpec& task = train.task;
  if (!catalog::task_kind(task).ranks_edges) {
    const catalog::MetricKind* metric = catalog::find_metric(task.metric);
    const uint64_t members =
        (task.of_edges ? held_out_examples(task, sums) : sums.evaluated_nodes(task.target)) *
        (catalog::task_kind(task).picks_one_class ? 1 : task.outputs);
    return 80 * task.outputs +
           (metric != nullptr && metric->sorts_scores ? 32 * members + 160 * task.outputs : 0);
  }
  const double held_out =
      task.edge_split.any() ? (task.edge_split.valid + task.edge_split.test) * real(sums.messages())
                            : real(sums.held_out_edges() * (graph.has_inverses() ? 2 : 1) +
                                   held_out_examples(task, sums));
  // The lists of held-out edges, and of the known edges from their sources, which are often hubs.
  const double known =
      std::min(real(edges), 4 * held_out * real(sums.messages()) / real(sums.nodes()));
  return bytes_of(20 * held_out + 6 * known +
                  std::min(held_out, 1024.0) *
                      std::min({real(sums.nodes()), 2048.0,
                                task.eval_negatives > 0 ? task.eval_negatives : 2048.0}) *
                      (train.hides_future() ? 6 : 3));
}

}  // namespace

uint64_t weight_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph) {
  double words = train.task.distmult ? real(graph.relations() * train.task.outputs) : 0;
  for (size_t type = 0; type < graph.node_types.size() && catalog::projects_inputs(train, graph);
       ++type) {
    words += real((graph.feature_width(type) + train.embedding_width(type) + 1) * train.hidden);
  }
  if (train.task.of_edges)
    words += real(3 * train.hidden + graph.widest_edge_features() + 1 + train.task.outputs) *
             train.hidden;
  for (size_t layer = 0; layer < train.fanout.size(); ++layer)
    words += Layer(train, graph, layer).weights();
  return bytes_of(words);
}

uint64_t batch_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                     const BatchSize& batch, Gathering gathering) {
  const catalog::TaskSpec& task = train.task;
  const Layer first(train, graph, 0);
  const bool aggregated = first.aggregated() && gathering == Gathering::on_host;
  const double row = gathering == Gathering::from_gpu_cache ? 0 : first.stored;
  const LayerSize& inputs = batch.layers[0];
  const double labels = catalog::task_kind(task).ranks_edges       ? 4
                        : catalog::task_kind(task).picks_one_class ? 1
                                                                   : real(task.outputs);
  // Ids, degrees and types too. A user's model may take either kind of payload.
  double words =
      batch.examples * (labels + (task.of_edges ? 4 + real(graph.widest_edge_features()) : 0)) +
      batch.negatives +
      (aggregated ? inputs.targets * (3 + first.slots() * row) +
                        (first.has_input_block() ? 2 * inputs.sources : 0)
                  : inputs.sources * (3 + row * (first.model.is_user_code ? 2 : 1)));
  for (const LayerSize& layer :
       std::span(batch.layers).subspan(aggregated && !first.has_input_block() ? 1 : 0)) {
    const bool typed =
        first.model.uses_relations || first.model.is_user_code || first.edge_width() > 0;
    words += layer.targets + layer.edges * ((typed ? 3 : 1) + first.edge_width());
  }
  return bytes_of(words);
}

uint64_t step_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                    const BatchSize& batch, double remote_share, const protocol::HostLayout& host) {
  // A row is copied from its owner, and the owner sorts the gradients. One from another host also
  // arrives, and its gradient is sent, received and kept.
  const double rows = train.embedding_dim > 0 ? batch.layers[0].sources : 0;
  const double unstaged = std::max(rows * (1 - remote_share) - real(most_staged_rows), 0.0);
  const double exchange =
      16 * rows + train.embedding_dim * (rows * (1 + 4 * remote_share) + 3 * unstaged);
  if (host.on_gpus) return bytes_of(exchange + batch.layers[0].sources * train.embedding_dim);
  double kept = exchange;
  std::vector<double> passing{loss_words(train, batch), 3 * real(weight_bytes(train, graph)) /
                                                            4};  // The second is Adam's terms.
  for (size_t number = 0; number < batch.layers.size(); ++number) {
    const Layer layer(train, graph, number);
    const LayerSize& size = batch.layers[number];
    kept += floats_in(layer.kept(), size) +
            (layer.first && train.input_dropout > 0 ? 2 * layer.in * size.sources : 0);
    const double multiplied = layer.own.source_product ? size.sources : size.targets;
    passing.push_back(
        std::max(floats_in(layer.passing(), size), floats_in(layer.gradients(), size)) +
        layer.scratch(2.5, multiplied, host.threads) +
        layer.further_gradients(multiplied, host.threads));
  }
  // The largest leaves its blocks to the others, as far as they are of its size.
  const double reused =
      (std::reduce(passing.begin(), passing.end()) + std::ranges::max(passing)) / 2;
  return bytes_of(kept + reused);
}

uint64_t sampler_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                       const BatchSize& batch, uint64_t nodes, double remote_share) {
  const Layer first(train, graph, 0);
  const LayerSize& inputs = batch.layers[0];
  const double rows = first.aggregated() ? inputs.targets + inputs.edges : inputs.sources;
  double words = rows * (5 + 6 * remote_share +
                         (first.model.uses_degrees     ? 6
                          : first.model.uses_relations ? 1
                                                       : 0)) +
                 inputs.sources * first.stored * remote_share +
                 std::min(real(nodes), 12 * inputs.sources) * (remote_share > 0 ? 2 : 1);
  // A picked edge's source, id, relation, time and features: as they arrive, merged, and in the
  // block.
  const double picked = train.edges ? 20 + 3 * first.edge_width() : 0;
  for (const LayerSize& layer : batch.layers)
    words += layer.edges * ((first.model.uses_relations ? 4 : 2) + picked) + 4 * layer.targets;
  return bytes_of(words + (train.edges ? 10 * inputs.sources : 0));
}

ExampleChunk::ExampleChunk(const catalog::TrainSpec& train, const graph::Manifest& graph,
                           const PartSums& sums) {
  for (;; examples /= 2) {
    const BatchSize batch = likely_batch(
        train, graph, sums,
        {.examples = real(examples),
         .fanout = train.eval_fanout,
         .of_edges = train.task.of_edges || catalog::task_kind(train.task).ranks_edges});
    double words = loss_words(train, batch) + 2 * batch.layers[0].sources * train.embedding_dim;
    for (size_t number = 0; number < batch.layers.size(); ++number) {
      const Layer layer(train, graph, number);
      words += floats_in(layer.kept(), batch.layers[number]) +
               floats_in(layer.passing(), batch.layers[number]) + layer.scratch(1.4, 1, 1);
    }
    batch_limit = batch_bytes(train, graph, batch, Gathering::on_host) * 3 / 2 + 64 * kib;
    bytes = batch_limit +
            (bytes_of(words) + sampler_bytes(train, graph, batch, sums.nodes(), 1)) * 3 / 2;
    ahead_bytes = batch_limit + sampler_bytes(train, graph, batch, sums.nodes(), 1) * 3 / 2;
    if (examples == 1 || bytes <= 48 * mib) return;
  }
}

ChunkCost::ChunkCost(const catalog::TrainSpec& train, const graph::Manifest& graph,
                     size_t layer_number, bool several_hosts, int threads)
    : nodes(graph.nodes()) {
  const Layer layer(train, graph, layer_number);
  catalog::BlockFloats words = layer.kept();
  words += layer.passing();
  if (layer.first && layer.aggregated()) words.target += layer.slots() * layer.in;
  words += {
      .target = 4 + (layer.last && catalog::task_kind(train.task).rescales_outputs ? layer.out : 0),
      .edge = layer.model.uses_relations ? 7.0
              : layer.model.uses_degrees ? 9.0
                                         : 3.0};
  // What finds a row: for each edge where the means are taken, and otherwise for each source.
  (layer.aggregated() ? words.edge : words.source) += several_hosts ? 8 : 4;
  if (layer.has_input_block()) words.source += 6 + (layer.first ? train.embedding_dim : 0);
  if (!layer.aggregated()) words.source += layer.stored;
  if (several_hosts) words.source += (layer.stored + (layer.first ? train.embedding_dim : 0)) / 2;
  per_target = bytes_of(words.target);
  per_edge = bytes_of(words.edge);
  per_source = bytes_of(words.source);
  // Each chunk reads all of the layer's weights, and must have work for all threads.
  limit = std::max(24 * mib * std::max(threads / 4, 1), bytes_of(layer.weights()));
}

ChunkCost ChunkCost::on_gpu(const catalog::TrainSpec& train, const graph::Manifest& graph,
                            size_t layer_number) {
  ChunkCost cost(train, graph, layer_number, false, 1);
  // A GPU gathers only plain means. For other sums it gathers the sources' rows, and weights a
  // copy.
  const Layer layer(train, graph, layer_number);
  if (layer.model.uses_degrees || layer.model.uses_relations || layer.has_input_block()) {
    cost.per_source += bytes_of(layer.stored + layer.in);
    cost.per_target += bytes_of(2 * layer.slots() * layer.in);
    cost.per_edge += bytes_of(2 * layer.slots());
  }
  cost.limit = gib;
  return cost;
}

ChunkCost ChunkCost::in_ring(const catalog::TrainSpec& train, const graph::Manifest& graph,
                             size_t layer_number, Gathering gathering) {
  const Layer layer(train, graph, layer_number);
  ChunkCost cost;
  cost.nodes = graph.nodes();
  cost.per_target = bytes_of(3 + layer.out);
  cost.per_edge = bytes_of(layer.model.uses_relations || layer.model.is_user_code ? 3 : 1);
  // Its id, degree and reference, and its embedding, which the trainer fetches.
  cost.per_source = bytes_of(3 + (layer.first ? train.embedding_dim : 0) +
                             (gathering == Gathering::from_gpu_cache ? 0 : layer.stored));
  cost.limit = listed_batch_bytes;
  return cost;
}

uint64_t listed_ring_bytes(const graph::Manifest& graph, uint64_t largest, uint64_t batches) {
  const uint64_t headers = 4 * kib + 256 * graph.node_types.size();
  return (largest + headers) * batches;
}

uint64_t gpu_evaluation_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                              uint64_t own, uint64_t edges, int samplers) {
  if (train.evaluates_examples()) return 0;
  uint64_t largest = 0;
  for (size_t layer = 0; layer < train.fanout.size(); ++layer) {
    const ChunkCost cost = ChunkCost::in_ring(train, graph, layer, Gathering::on_gpu);
    largest = std::max(largest, std::min(cost.bytes(own, edges), cost.limit));
  }
  // Each sampler's buffers take about two batches. Each layer keeps a list of its hot nodes.
  return listed_ring_bytes(graph, largest, samplers + 2) + 2 * largest * samplers +
         (4 * train.fanout.size() + 6) * std::min(graph.nodes(), own + edges) + graph.nodes();
}

uint64_t evaluation_bytes(const catalog::TrainSpec& train, const graph::Manifest& graph,
                          const PartSums& sums, uint64_t own, uint64_t edges, bool several_hosts,
                          int threads, int samplers) {
  const bool samples = train.evaluates_examples() || catalog::has_timed_links(train.task, graph);
  uint64_t most = 0;
  if (samples) {
    // The trainer keeps a batch of its own too, and the examples' times are in the stream as well.
    const ExampleChunk chunk(train, graph, sums);
    most = chunk.bytes + chunk.batch_limit + samplers * chunk.ahead_bytes + 20 * own;
  }
  for (size_t layer = 0; layer < train.fanout.size() && !samples; ++layer) {
    const ChunkCost cost(train, graph, layer, several_hosts, threads);
    const auto fanout = static_cast<uint64_t>(train.eval_fanout.at(layer));  // -1: no limit.
    const uint64_t hub = std::min(greatest_degree(graph, sums), fanout);
    // Chunks differ in size, so the blocks of one do not always fit the next.
    const uint64_t chunk =
        std::min(cost.bytes(own, std::min(edges, own * hub)), cost.limit + 20 * mib);
    const uint64_t whole = catalog::model_kind(train).is_user_code ? cost.bytes(1, hub) : 0;
    const Layer shape(train, graph, layer);
    const double rows = real(chunk) / real(cost.per_target + cost.per_source);
    const double scratch =
        shape.scratch(1.4, rows, threads) + (shape.own.source_product ? 2 * shape.weights() : 0);
    // The chunk's cost covers one batch, and one sampler's buffers.
    const uint64_t ahead =
        samplers * std::min(chunk, cost.batch_limit()) + std::max(samplers - 1, 0) * chunk / 2;
    most = std::max(most, std::max(chunk, whole) + ahead + bytes_of(scratch) + 8 * hub);
  }
  const uint64_t scoring = metrics_bytes(train, graph, sums, edges);
  // Links are ranked once the layers are done.
  return (catalog::task_kind(train.task).ranks_edges && !samples ? std::max(most, scoring)
                                                                 : most + scoring) +
         (4 * train.fanout.size() + 8) * own;
}

}  // namespace drover::budget
