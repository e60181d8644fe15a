#include "protocol/working_set.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "protocol/footprint.hpp"

namespace drover {
namespace {

double real(uint64_t count) {
  return static_cast<double>(count);
}

/// Of so many 32-bit values.
uint64_t bytes_of(double words) {
  return static_cast<uint64_t>(std::min(4 * words, 0x1p60));
}

double widest_features(const Manifest& graph) {
  uint64_t widest = 0;
  for (size_t type = 0; type < graph.node_types.size(); ++type)
    widest = std::max(widest, graph.feature_width(type));
  return real(widest);
}

/// The values that something holds for each target, edge and source of a block.
struct Words {
  double target = 0;
  double edge = 0;
  double source = 0;

  double of(const LayerSize& size) const {
    return target * size.targets + edge * size.edges + source * size.sources;
  }
  Words& operator+=(const Words& other) {
    return *this = {.target = target + other.target,
                    .edge = edge + other.edge,
                    .source = source + other.source};
  }
};

/// One layer of the model.
struct Layer {
  Layer(const TrainSpec& spec, const Manifest& manifest, size_t number)
      : train(spec),
        graph(manifest),
        model(spec.architecture.model),
        first(number == 0),
        last(number + 1 == spec.fanout.size()),
        stored(first ? widest_features(graph) : train.hidden),
        in(first && !graph.has_node_types() ? stored + train.embedding_dim : train.hidden),
        out(last ? real(train.task.outputs) : train.hidden),
        bases(std::min<double>(train.architecture.bases, real(graph.relations()))),
        values(last && model == "gat" ? train.architecture.heads * out : out) {}

  /// Whether the sampler takes the means, so that the trainer sees no source's row.
  bool aggregated() const {
    return model == "sage" && (!first || (train.embedding_dim == 0 && train.input_dropout == 0 &&
                                          !graph.has_node_types()));
  }

  double weights() const {
    if (passes_rows_on(train, graph)) return 0;
    const double matrices = model == "rgcn"                     ? bases + 1
                            : model == "sage" || model == "own" ? 2
                            : model == "gat"                    ? values / out
                                                                : 1;
    return ((matrices + (train.architecture.residual && in != out ? 1 : 0)) * in + 1) * out;
  }

  /// Whether its rows have a gradient.
  bool learns_rows() const { return !first || train.embedding_dim > 0 || graph.has_node_types(); }

  /// What it makes on its way forward, and a step keeps for the way back.
  Words kept() const {
    const double heads = train.architecture.heads;
    Words words{.target = out};
    if (model == "sage" && !(first && aggregated())) words.target += 2 * in;
    if (model == "gcn") words.target += in;
    if (model == "gat") words += {.target = values, .edge = heads, .source = values + 2 * heads};
    if (model == "rgcn") words += {.target = (bases + 1) * in, .edge = 2 * bases};
    if (model == "own") words += {.target = 4 * (in + out), .source = in + out};
    if (train.architecture.residual) words.target += out;
    if (train.architecture.layer_norm && !last) words.target += out;
    if (!first) return words;
    const double embedding = train.embedding_dim;
    words.source += embedding + (embedding > 0 && stored > 0 ? stored + embedding : 0);
    if (graph.has_node_types()) words.source += train.hidden + embedding;
    return words;
  }

  /// What it makes on its way forward, and soon drops.
  Words passing() const {
    Words words;
    if (model == "gcn") words = {.target = 3 * in, .source = in};
    if (model == "rgcn") words.target = bases * in;
    if (first && graph.has_node_types()) words.source += 2 * train.hidden;
    return words;
  }

  /// The gradients that it holds at once.
  Words gradients() const {
    Words words{.target =
                    out * (train.architecture.residual || train.architecture.layer_norm ? 2 : 1)};
    if (model == "gat")
      words += {.target = values, .source = values + 2 * train.architecture.heads};
    if (model == "rgcn" && (learns_rows() || bases < real(graph.relations())))
      words += {.target = (bases + 1) * in, .edge = bases};
    if (!learns_rows()) return words;
    words.source +=
        (model == "sage" || model == "gat") && !train.architecture.residual ? in : 2 * in;
    if (model == "sage" || model == "gcn") words.target += 2 * in;
    return words;
  }

  /// What each thread of a matrix product holds: copies of the weights, and some rows.
  double scratch(double copies, double rows, int threads) const {
    return std::clamp<double>(std::floor(rows / 192), 1, threads) * copies *
           (weights() + 96 * (values + in));
  }

  const TrainSpec& train;
  const Manifest& graph;
  const std::string& model;
  bool first;
  bool last;
  double stored;  ///< The width of the rows that are fetched for it.
  double in;
  double out;
  double bases;
  double values;  ///< All of GAT's heads' outputs.
};

double loss_words(const TrainSpec& train, const BatchSize& batch) {
  const TaskSpec& task = train.task;
  const double outputs = real(task.outputs);
  if (!task.links())
    return batch.examples * outputs * (task.objective == Objective::one_class ? 4 : 10);
  const double scores = batch.examples * (task.shared_negatives ? batch.negatives : task.negatives);
  return 4 * (2 * batch.examples + batch.negatives) * outputs + 5 * scores;
}

uint64_t judge_bytes(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                     uint64_t edges) {
  const TaskSpec& task = train.task;
  if (!task.links()) {
    const uint64_t members = sums.evaluated_nodes(task.target) *
                             (task.objective == Objective::one_class ? 1 : task.outputs);
    return 80 * task.outputs + (task.metric == "roc-auc" ? 16 * members + 160 * task.outputs : 0);
  }
  const double held_out =
      task.edge_split.any() ? (task.edge_split.valid + task.edge_split.test) * real(sums.messages())
                            : real(sums.held_out_edges() * (graph.has_inverses() ? 2 : 1));
  // The lists of those, and of the known edges from their sources, which are likely to be hubs.
  const double known =
      std::min(real(edges), 4 * held_out * real(sums.messages()) / real(sums.nodes()));
  return bytes_of(12 * held_out + 4 * known +
                  std::min(held_out, 1024.0) *
                      std::min({real(sums.nodes()), 2048.0,
                                task.eval_negatives > 0 ? task.eval_negatives : 2048.0}) *
                      3);
}

}  // namespace

uint64_t weight_bytes(const TrainSpec& train, const Manifest& graph) {
  double words = train.task.distmult ? real(graph.relations() * train.task.outputs) : 0;
  for (size_t type = 0; type < graph.node_types.size() && graph.has_node_types(); ++type) {
    words += real((graph.feature_width(type) + train.embedding_dim + 1) * train.hidden);
  }
  for (size_t layer = 0; layer < train.fanout.size(); ++layer)
    words += Layer(train, graph, layer).weights();
  return bytes_of(words);
}

uint64_t batch_bytes(const TrainSpec& train, const Manifest& graph, const BatchSize& batch) {
  const TaskSpec& task = train.task;
  const Layer first(train, graph, 0);
  const bool aggregated = first.aggregated() && !train.on_gpus;
  const LayerSize& inputs = batch.layers[0];
  const double labels = task.links()                             ? 4
                        : task.objective == Objective::one_class ? 1
                                                                 : real(task.outputs);
  // Ids, degrees and types too. A user's model may take either kind of payload.
  double words =
      batch.examples * labels + batch.negatives +
      (aggregated ? inputs.targets * (3 + 2 * first.stored)
                  : inputs.sources * (3 + first.stored * (first.model == "own" ? 2 : 1)));
  for (const LayerSize& layer : std::span(batch.layers).subspan(aggregated ? 1 : 0)) {
    words += layer.targets + layer.edges * (first.model == "rgcn" || first.model == "own" ? 3 : 1);
  }
  return bytes_of(words);
}

uint64_t step_bytes(const TrainSpec& train, const Manifest& graph, const BatchSize& batch,
                    double remote_share, int threads) {
  // A row comes from its owner, and its gradient goes there, is kept, and is added to the others'.
  const double exchange = batch.layers[0].sources * train.embedding_dim * (4 + remote_share);
  if (train.on_gpus) return bytes_of(exchange);
  double kept = exchange;
  std::vector<double> passing{loss_words(train, batch), 3 * real(weight_bytes(train, graph)) /
                                                            4};  // The second is Adam's terms.
  for (size_t number = 0; number < batch.layers.size(); ++number) {
    const Layer layer(train, graph, number);
    const LayerSize& size = batch.layers[number];
    kept += layer.kept().of(size) +
            (layer.first && train.input_dropout > 0 ? 2 * layer.in * size.sources : 0);
    const double rows = layer.model == "gat" ? size.sources : size.targets;
    passing.push_back(std::max(layer.passing().of(size), layer.gradients().of(size)) +
                      layer.scratch(2.5, rows, threads));
  }
  // The largest leaves its blocks to the others, as far as they are of its size.
  const double reused =
      (std::reduce(passing.begin(), passing.end()) + std::ranges::max(passing)) / 2;
  return bytes_of(kept + reused);
}

uint64_t sampler_bytes(const TrainSpec& train, const Manifest& graph, const BatchSize& batch,
                       uint64_t nodes, double remote_share) {
  const Layer first(train, graph, 0);
  const LayerSize& inputs = batch.layers[0];
  const double rows = first.aggregated() ? inputs.targets + inputs.edges : inputs.sources;
  double words = rows * (5 + 6 * remote_share) + inputs.sources * first.stored * remote_share +
                 std::min(real(nodes), 12 * inputs.sources) * (remote_share > 0 ? 2 : 1);
  for (const LayerSize& layer : batch.layers)
    words += 2 * layer.edges * (first.model == "rgcn" ? 2 : 1) + 4 * layer.targets;
  return bytes_of(words);
}

ChunkCost::ChunkCost(const TrainSpec& train, const Manifest& graph, size_t number,
                     bool several_hosts)
    : nodes(graph.nodes()) {
  const Layer layer(train, graph, number);
  Words words = layer.kept();
  words += layer.passing();
  if (layer.first && layer.aggregated()) words.target += 2 * layer.in;
  words += {.target = 4 + (layer.last && train.task.objective == Objective::values ? layer.out : 0),
            .edge = layer.model == "rgcn" ? 7.0 : 3.0};
  // What finds a row: for each edge where the means are taken, and otherwise for each source.
  (layer.aggregated() ? words.edge : words.source) += several_hosts ? 8 : 4;
  if (!layer.aggregated()) words.source += layer.stored + 6;
  if (several_hosts) words.source += (layer.stored + (layer.first ? train.embedding_dim : 0)) / 2;
  per_target = bytes_of(words.target);
  per_edge = bytes_of(words.edge);
  per_source = bytes_of(words.source);
  // Each chunk reads all of the layer's weights.
  limit = std::max(24 * mib, bytes_of(layer.weights()));
}

uint64_t evaluation_bytes(const TrainSpec& train, const Manifest& graph, const PartSums& sums,
                          uint64_t own, uint64_t edges, bool several_hosts, int threads) {
  uint64_t most = 0;
  for (size_t layer = 0; layer < train.fanout.size(); ++layer) {
    const ChunkCost cost(train, graph, layer, several_hosts);
    const auto fanout = static_cast<uint64_t>(train.eval_fanout.at(layer));  // -1: no limit.
    const uint64_t hub = std::min(greatest_degree(graph, sums), fanout);
    // Chunks differ in size, so the blocks of one do not always fit the next.
    const uint64_t chunk =
        std::min(cost.bytes(own, std::min(edges, own * hub)), cost.limit + 20 * mib);
    const uint64_t whole = train.architecture.model == "own" ? cost.bytes(1, hub) : 0;
    const Layer shape(train, graph, layer);
    const double rows = real(chunk) / real(cost.per_target + cost.per_source);
    const double scratch =
        shape.scratch(1.4, rows, threads) + (shape.model == "gat" ? 2 * shape.weights() : 0);
    most = std::max(most, std::max(chunk, whole) + bytes_of(scratch) + 8 * hub);
  }
  const uint64_t judging = judge_bytes(train, graph, sums, edges);
  // Links are ranked once the layers are done.
  return (train.task.links() ? std::max(most, judging) : most + judging) +
         (4 * train.fanout.size() + 8) * own;
}

}  // namespace drover
