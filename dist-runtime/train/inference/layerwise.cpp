#include "dist-runtime/train/inference/layerwise.hpp"

#include <ranges>

#include "base/format.hpp"
#include "budget/footprint.hpp"
#include "catalog/tasks.hpp"
#include "dist-runtime/data/sampling/relation_shares.hpp"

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

}  // namespace

void LayerwiseInference::find_targets() {
  NodeSet needed(rank_.graph.book.nodes());
  for (const graph::NodeId node : wanted_.on_host(rank_)) needed.insert(index(node));
  const bool everything =
      !wanted_.listed && (catalog::task_kind(rank_.train().task).ranks_edges ||
                          (wanted_.splits.empty() && !rank_.data.manifest.has_node_types()));

  for (size_t number = 0; number < rank_.train().eval_fanout.size(); ++number)
    layers_.push_back({.rank = rank_, .number = number});
  for (EvaluatedLayer& layer : std::views::reverse(layers_)) {
    std::vector<graph::NodeId> own;
    for (uint32_t node = rank_.graph.shard.nodes().begin; node < rank_.graph.shard.nodes().end;
         ++node) {
      if (everything || needed.contains(node)) own.push_back(graph::NodeId{node});
    }
    const graph::Share share = rank_.share_on_host(own.size());
    const auto mine = std::span(own).subspan(share.first, share.count);
    layer.targets.assign(mine.begin(), mine.end());
    if (layer.number == 0 || everything) continue;
    layer.visit_sources([&](std::span<const uint32_t> sources) {
      for (const uint32_t source : sources) needed.insert(source);
    });
    rank_.collectives.bitwise_or(needed.bits(), protocol::Activity::reducing_evaluation);
  }
  for (const EvaluatedLayer& layer : layers_) plans_.emplace_back(layer);
}

std::span<const float> LayerwiseInference::infer_hub(const EvaluatedLayer& layer, graph::NodeId hub,
                                                     data::BatchBuilder& builder) {
  const graph::Part& part = rank_.graph.shard.part_of(hub);
  const uint64_t first = part.messages().offsets[index(hub) - part.nodes().begin];
  const uint64_t count = layer.edges_of(hub);
  auto sources = graph::view_as<uint32_t>(std::as_bytes(rank_.graph.shard.neighbours(hub)));
  std::vector<uint32_t> sampled;  // Sources, and then relations.
  if (count < sources.size()) {
    data::HopSampler(rank_.graph)
        .sample(
            {&hub, 1}, layer.fanout(), layer.key().at(0),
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
      share =
          data::chance_in_sample(count, static_cast<uint64_t>(share), layer.weighting_fanout()) /
          share;
  }

  const uint64_t most = layer.host_cost().edges_in_piece();
  std::vector<uint32_t> relations;
  std::vector<float> scaled(shares.size());
  std::span<const float> out;
  for (uint64_t begin = 0; begin < count; begin += most) {
    relations.resize(std::min(most, count - begin));
    for (size_t at = 0; at < relations.size(); ++at) relations[at] = relation_of(begin + at);
    // The pieces' results are averaged, so each must stand for all edges.
    const double scale = static_cast<double>(count) / static_cast<double>(relations.size());
    for (size_t at = 0; at < shares.size(); ++at)
      scaled[at] = static_cast<float>(shares[at] * scale);
    const data::Batch batch = memory_.build(
        builder,
        builder.take_edges(hub, {sources.subspan(begin, relations.size()), relations, scaled}));
    out = rank_.learner.infer_piece(
        layer.number, batch, layer.embeddings(batch[data::field::input_ids]),
        {.edges = relations.size(), .first = begin == 0, .last = begin + most >= count});
    rank_.progress.beat();
  }
  return out;
}

std::span<const float> LayerwiseInference::infer(const EvaluatedLayer& layer,
                                                 std::span<const graph::NodeId> nodes,
                                                 data::BatchBuilder& builder) {
  if (nodes.size() == 1 && layer.edges_of(nodes[0]) > layer.host_cost().edges_in_piece() &&
      rank_.learner.infers_in_pieces())
    return infer_hub(layer, nodes[0], builder);
  const data::Batch batch = memory_.build(builder, builder.sample(nodes, layer.key()));
  return rank_.learner.infer(layer.number, batch, layer.embeddings(batch[data::field::input_ids]));
}

bool LayerwiseInference::run_layer(const EvaluatedLayer& layer, const Sink& sink) {
  data::BatchBuilder builder(rank_.graph, layer.batch_spec());
  StreamedLayer stream(layer, plans_[layer.number]);
  for (const graph::Share chunk : plans_[layer.number].chunks) {
    if (rank_.session.channel().stop_requested()) return false;
    const std::span<const graph::NodeId> nodes = layer.nodes_of(chunk);
    const auto streamed = stream.infer(chunk);
    const std::span<const float> out = streamed ? *streamed : infer(layer, nodes, builder);
    check_finite(rank_, strf("layer {}", layer.number), nodes, out);
    sink(nodes, out);
    rank_.progress.beat();
  }
  return true;
}

bool LayerwiseInference::run_together(const EvaluatedLayer& layer, const Sink& sink) {
  const bool finished = run_layer(layer, sink);
  memory_.release();
  rank_.learner.release_memory();
  // This is also the barrier after which the layer's table may be read, and the other overwritten.
  return rank_.all_say(finished);
}

bool LayerwiseInference::run(const Sink& sink) {
  if (layers_.empty()) find_targets();
  for (const EvaluatedLayer& layer : std::span(layers_).first(layers_.size() - 1)) {
    const auto keep =
        std::bind_front(write_rows, std::cref(rank_), budget::hidden_table(layer.number));
    if (!run_together(layer, keep)) return false;
  }
  return run_again(sink);
}

}  // namespace drover::train
