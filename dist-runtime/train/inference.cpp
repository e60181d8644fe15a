#include "dist-runtime/train/inference.hpp"

#include <cmath>

#include "base/text.hpp"
#include "budget/working_set.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/data/sampling/relation_shares.hpp"
#include "dist-runtime/data/sampling/schedule.hpp"
#include "dist-runtime/train/tasks/task.hpp"
#include "protocol/fault.hpp"

namespace drover::train {
namespace {

class NodeSet {
 public:
  explicit NodeSet(uint32_t nodes) : bits_(nodes / 8 + 1) {}
  void insert(uint32_t node) { bits_[node / 8] |= 1U << (node % 8); }
  bool contains(uint32_t node) const { return (bits_[node / 8] >> (node % 8) & 1) != 0; }
  std::span<uint8_t> bits() { return bits_; }

 private:
  std::vector<uint8_t> bits_;
};

std::optional<double> score_in(const catalog::Metrics& metrics, const std::string& name) {
  const auto found = metrics.find(name);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Key LayerwiseInference::layer_key(size_t layer) const {
  return Key(rank_.train().seed, Purpose::evaluation).at(layer);
}

void LayerwiseInference::find_targets() {
  NodeSet needed(rank_.graph.book.nodes());
  const catalog::TaskSpec& task = rank_.train().task;
  for (const graph::Part& part : catalog::task_kind(task).ranks_edges
                                     ? std::span<const graph::Part>()
                                     : rank_.graph.shard.parts()) {
    for (const graph::Split split : splits_) {
      for (const graph::NodeId node : part.split(split, task.target)) needed.insert(index(node));
    }
    const graph::NodeRange all = splits_.empty() ? part.nodes_of(task.target) : graph::NodeRange();
    for (uint32_t node = all.begin; node < all.end; ++node) needed.insert(node);
  }
  const bool everything = catalog::task_kind(task).ranks_edges ||
                          (splits_.empty() && !rank_.data.manifest.has_node_types());

  const Range ranks = rank_.info.host().ranks;
  data::HopSampler hops(rank_.graph);
  targets_.resize(rank_.train().eval_fanout.size());
  for (size_t layer = targets_.size(); layer-- > 0;) {
    std::vector<graph::NodeId> own;
    for (uint32_t node = rank_.graph.shard.nodes().begin; node < rank_.graph.shard.nodes().end;
         ++node) {
      if (everything || needed.contains(node)) own.push_back(graph::NodeId{node});
    }
    const graph::Share share =
        graph::share_of(own.size(), rank_.number() - ranks.begin, ranks.size());
    const auto mine = std::span(own).subspan(share.first, share.count);
    targets_[layer].assign(mine.begin(), mine.end());
    if (layer == 0 || everything) continue;

    for (const auto chunk : chunks(layer)) {
      // The key is the one that a batch of one hop gives its only layer.
      hops.sample(chunk, rank_.train().eval_fanout[layer], layer_key(layer).at(0),
                  [&](std::span<const uint32_t> neighbours) {
                    for (const uint32_t neighbour : neighbours) needed.insert(neighbour);
                  });
      rank_.progress.beat();
    }
    rank_.group.bitwise_or(needed.bits(), protocol::Activity::reducing_evaluation);
  }
}

uint64_t LayerwiseInference::edges_of(size_t layer, graph::NodeId node) const {
  const auto fanout = static_cast<uint64_t>(rank_.train().eval_fanout[layer]);  // -1: no limit.
  return std::min(rank_.graph.shard.neighbours(node).size(), fanout);
}

std::vector<std::span<const graph::NodeId>> LayerwiseInference::chunks(size_t layer) const {
  const budget::ChunkCost cost(rank_.train(), rank_.data.manifest, layer,
                               rank_.info.job.hosts.size() > 1);
  const std::span<const graph::NodeId> nodes = targets_[layer];
  std::vector<std::span<const graph::NodeId>> runs;
  for (size_t begin = 0, end = 1; begin < nodes.size(); begin = end++) {
    for (uint64_t edges = edges_of(layer, nodes[begin]); end < nodes.size(); ++end) {
      edges += edges_of(layer, nodes[end]);
      if (cost.bytes(end + 1 - begin, edges) > cost.limit) break;
    }
    runs.push_back(nodes.subspan(begin, end - begin));
  }
  return runs;
}

data::Batch LayerwiseInference::build(const data::BatchBuilder& builder,
                                      const data::BatchLayout& layout) {
  if (layout.bytes() > memory_.capacity()) memory_ = Buffer<std::byte>();  // Growing would copy it.
  memory_.resize(layout.bytes());
  data::Batch batch = data::Batch::create(layout, memory_);
  builder.fill(batch);
  return batch;
}

std::span<float> LayerwiseInference::embeddings_for(size_t layer, const data::Batch& batch) const {
  return layer == 0 ? rank_.session.embeddings().pull(batch[data::field::input_ids])
                    : std::span<float>();
}

int LayerwiseInference::weighting_fanout(size_t layer) const {
  const catalog::TrainSpec& train = rank_.train();
  return train.expected_relations && train.eval_fanout[layer] < 0 ? train.fanout[layer] : -1;
}

std::span<const float> LayerwiseInference::infer_hub(size_t layer, graph::NodeId hub,
                                                     data::BatchBuilder& builder) {
  const graph::Part& part = rank_.graph.shard.part_of(hub);
  const uint64_t first = part.messages().offsets[index(hub) - part.nodes().begin];
  const uint64_t count = edges_of(layer, hub);
  auto sources = graph::view_as<uint32_t>(std::as_bytes(rank_.graph.shard.neighbours(hub)));
  std::vector<uint32_t> sampled;  // Sources, and then relations.
  if (count < sources.size()) {
    data::HopSampler(rank_.graph)
        .sample(
            {&hub, 1}, rank_.train().eval_fanout[layer], layer_key(layer).at(0),
            [&](std::span<const uint32_t> words) { sampled.assign(words.begin(), words.end()); },
            data::SampleDetail::relations);
    sources = std::span(sampled).first(count);
  }
  const auto relation_of = [&](uint64_t edge) {
    return sampled.empty() ? part.messages().relation(first + edge) : sampled[count + edge];
  };
  std::vector<double> shares(rank_.data.manifest.relations());
  for (uint64_t edge = 0; edge < count; ++edge) ++shares[relation_of(edge)];
  for (double& share : shares) {
    if (share > 0)
      share = data::chance_in_sample(count, static_cast<uint64_t>(share), weighting_fanout(layer)) /
              share;
  }

  const uint64_t most =
      budget::ChunkCost(rank_.train(), rank_.data.manifest, layer, rank_.info.job.hosts.size() > 1)
          .edges_in_piece();
  std::vector<uint32_t> relations;
  std::span<const float> out;
  for (uint64_t begin = 0; begin < count; begin += most) {
    relations.resize(std::min(most, count - begin));
    for (size_t at = 0; at < relations.size(); ++at) relations[at] = relation_of(begin + at);
    const data::Batch batch = build(
        builder, builder.take_edges(hub, sources.subspan(begin, relations.size()), relations));
    // The pieces' results are averaged, so each must stand for all edges.
    const double scale = static_cast<double>(count) / static_cast<double>(relations.size());
    const std::span<float> weights = batch[data::field::shares[0]];
    for (size_t at = 0; at < weights.size(); ++at)
      weights[at] = static_cast<float>(shares[relations[at]] * scale);
    out = rank_.learner.infer_piece(
        layer, batch, embeddings_for(layer, batch),
        {.edges = relations.size(), .first = begin == 0, .last = begin + most >= count});
    rank_.progress.beat();
  }
  return out;
}

void LayerwiseInference::check_finite(size_t layer, std::span<const graph::NodeId> nodes,
                                      std::span<const float> out) const {
  const auto odd = std::ranges::find_if_not(out, [](float value) { return std::isfinite(value); });
  if (odd == out.end()) return;
  const graph::NodeId node = nodes[(odd - out.begin()) / (out.size() / nodes.size())];
  const graph::Part& part = rank_.graph.shard.part_of(node);
  const size_t type = rank_.graph.book.type_of(node);
  throw protocol::Fault(
      protocol::Cause::exit,
      strf("the output of layer {} is {} for node {}", layer, std::abs(*odd),
           in_quotes(part.original_id(type, index(node) - part.nodes_of(type).begin))),
      rank_.train().predicts ? "check that the features of that node and its neighbours "
                               "are in the units that the model was trained on"
                             : "a smaller train.lr, or features of a smaller scale");
}

bool LayerwiseInference::run_layer(size_t layer, const Sink& sink) {
  const data::BatchNeeds needs = rank_.learner.needs(layer);
  data::BatchBuilder builder(
      rank_.graph, {.fanout = {rank_.train().eval_fanout[layer]},
                    .payload = needs.payload,
                    .degrees = needs.degrees,
                    .relations = needs.relations,
                    .column = layer == 0 ? graph::features_column : budget::hidden_table(layer - 1),
                    .normalize = layer == 0 && rank_.train().normalize_features,
                    .inputs = rank_.train().inputs});
  const budget::ChunkCost cost(rank_.train(), rank_.data.manifest, layer,
                               rank_.info.job.hosts.size() > 1);
  for (const auto nodes : chunks(layer)) {
    if (rank_.session.channel().stop_requested()) return false;
    std::span<const float> out;
    if (nodes.size() == 1 && edges_of(layer, nodes[0]) > cost.edges_in_piece() &&
        rank_.learner.infers_in_pieces()) {
      out = infer_hub(layer, nodes[0], builder);
    } else {
      const data::Batch batch = build(builder, builder.sample(nodes, layer_key(layer)));
      if (needs.relations) data::weight_relations(batch.blocks()[0], weighting_fanout(layer));
      out = rank_.learner.infer(layer, batch, embeddings_for(layer, batch));
    }
    check_finite(layer, nodes, out);
    sink(nodes, out);
    rank_.progress.beat();
  }
  return true;
}

bool LayerwiseInference::run_together(size_t layer, const Sink& sink) {
  int64_t stopped = run_layer(layer, sink) ? 0 : 1;
  memory_ = Buffer<std::byte>();
  rank_.learner.release_memory();
  // This is also the barrier after which the layer's table may be read, and the other overwritten.
  rank_.group.sum({&stopped, 1}, protocol::Activity::reducing_evaluation);
  return stopped == 0;
}

std::optional<catalog::Score> LayerwiseInference::evaluate(const Sink& sink) {
  const protocol::Waiting evaluating(rank_.progress, protocol::Activity::evaluating);
  rank_.learner.release_memory();
  if (targets_.empty()) find_targets();
  const size_t last = targets_.size() - 1;
  for (size_t layer = 0; layer < last; ++layer) {
    const graph::ColumnId table = rank_.graph.shard.find(budget::hidden_table(layer));
    const auto keep = [&](std::span<const graph::NodeId> nodes, std::span<const float> out) {
      for (size_t at = 0; at < nodes.size(); ++at) {
        const std::span<float> row = rank_.data.shard.writable_row(table, nodes[at]);
        std::ranges::copy(out.subspan(at * row.size(), row.size()), row.begin());
      }
    };
    if (!run_together(layer, keep)) return std::nullopt;
  }
  const catalog::TaskSpec& task = rank_.train().task;
  const auto evaluator = rank_.task.make_evaluator(rank_, splits_);
  const auto take = [&](std::span<const graph::NodeId> nodes, std::span<const float> out) {
    evaluator->take(nodes, out);
    if (sink) sink(nodes, out);
  };
  if (!run_together(last, take) || (evaluator->begin_second_pass() && !run_together(last, take)))
    return std::nullopt;
  const std::optional<SplitMetrics> metrics = evaluator->finalize();
  rank_.learner.release_memory();
  if (!metrics) return std::nullopt;
  return catalog::Score{.metric = task.metric,
                        .valid = score_in(metrics->valid, task.metric),
                        .test = score_in(metrics->test, task.metric),
                        .all_valid = metrics->valid,
                        .all_test = metrics->test,
                        .warning = metrics->warning};
}

}  // namespace drover::train
