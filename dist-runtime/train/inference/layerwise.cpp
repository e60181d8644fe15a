#include "dist-runtime/train/inference/layerwise.hpp"

#include "base/format.hpp"
#include "budget/working_set.hpp"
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

Key LayerwiseInference::layer_key(size_t layer) const {
  return Key(rank_.train().seed, Purpose::evaluation).at(layer);
}

void LayerwiseInference::find_targets() {
  NodeSet needed(rank_.graph.book.nodes());
  for (const graph::NodeId node : wanted_.on_host(rank_)) needed.insert(index(node));
  const bool everything =
      !wanted_.listed && (catalog::task_kind(rank_.train().task).ranks_edges ||
                          (wanted_.splits.empty() && !rank_.data.manifest.has_node_types()));

  data::HopSampler hops(rank_.graph);
  targets_.resize(rank_.train().eval_fanout.size());
  for (size_t layer = targets_.size(); layer-- > 0;) {
    std::vector<graph::NodeId> own;
    for (uint32_t node = rank_.graph.shard.nodes().begin; node < rank_.graph.shard.nodes().end;
         ++node) {
      if (everything || needed.contains(node)) own.push_back(graph::NodeId{node});
    }
    const graph::Share share = rank_.share_on_host(own.size());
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
    const data::Batch batch = memory_.build(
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
      const data::Batch batch = memory_.build(builder, builder.sample(nodes, layer_key(layer)));
      if (needs.relations) data::weight_relations(batch.blocks()[0], weighting_fanout(layer));
      out = rank_.learner.infer(layer, batch, embeddings_for(layer, batch));
    }
    check_finite(rank_, strf("layer {}", layer), nodes, out);
    sink(nodes, out);
    rank_.progress.beat();
  }
  return true;
}

bool LayerwiseInference::run_together(size_t layer, const Sink& sink) {
  const bool finished = run_layer(layer, sink);
  memory_.release();
  rank_.learner.release_memory();
  // This is also the barrier after which the layer's table may be read, and the other overwritten.
  return rank_.all_say(finished);
}

bool LayerwiseInference::run(const Sink& sink) {
  if (targets_.empty()) find_targets();
  const size_t last = targets_.size() - 1;
  for (size_t layer = 0; layer < last; ++layer) {
    const auto keep = std::bind_front(write_rows, std::cref(rank_), budget::hidden_table(layer));
    if (!run_together(layer, keep)) return false;
  }
  return run_together(last, sink);
}

}  // namespace drover::train
