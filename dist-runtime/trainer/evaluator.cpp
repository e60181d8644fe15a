#include "dist-runtime/trainer/evaluator.hpp"

#include "dist-runtime/sampling/schedule.hpp"

namespace drover {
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

std::optional<double> figure(const Metrics& metrics, const std::string& name) {
  const auto found = metrics.find(name);
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Key Evaluator::layer_key(size_t layer) const {
  return Key(rank_.train().seed, Purpose::evaluation).at(layer);
}

void Evaluator::find_targets() {
  NodeSet needed(rank_.graph.placement.nodes());
  const TaskSpec& task = rank_.train().task;
  for (const Part& part : task.links() ? std::span<const Part>() : rank_.graph.shard.parts()) {
    for (const Split split : splits_) {
      for (const NodeId node : part.split(split, task.target)) needed.insert(index(node));
    }
    const NodeRange all = splits_.empty() ? part.nodes_of(task.target) : NodeRange();
    for (uint32_t node = all.begin; node < all.end; ++node) needed.insert(node);
  }
  const bool everything =
      task.links() || (splits_.empty() && !rank_.data.manifest.has_node_types());

  const Range ranks = rank_.member.host().ranks;
  HopSampler hops(rank_.graph);
  targets_.resize(rank_.train().eval_fanout.size());
  for (size_t layer = targets_.size(); layer-- > 0;) {
    std::vector<NodeId> own;
    for (uint32_t node = rank_.graph.shard.nodes().begin; node < rank_.graph.shard.nodes().end;
         ++node) {
      if (everything || needed.contains(node)) own.push_back(NodeId{node});
    }
    const Share share = share_of(own.size(), rank_.number() - ranks.begin, ranks.size());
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
    rank_.group.bitwise_or(needed.bits(), Activity::reducing_evaluation);
  }
}

std::vector<std::span<const NodeId>> Evaluator::chunks(size_t layer) const {
  const Shard& shard = rank_.graph.shard;
  size_t row_bytes = rank_.train().hidden * sizeof(float);
  for (size_t type = 0; layer == 0 && type < rank_.graph.placement.node_types(); ++type) {
    row_bytes = std::max(
        row_bytes, shard.row_bytes(features_of(type)) + shard.row_bytes(ColumnId::embeddings));
  }
  // What a layer makes on its way counts too: every head's outputs, or each basis's sum twice.
  const Architecture& shape = rank_.train().architecture;
  if (shape.model == "gat")
    row_bytes = std::max(row_bytes, shape.heads * rank_.train().task.outputs * sizeof(float));
  const size_t sums =
      shape.model == "rgcn" ? std::min<size_t>(shape.bases, rank_.data.manifest.relations()) : 0;
  const size_t most_rows = evaluation_chunk_bytes(rank_.train()) / std::max<size_t>(row_bytes, 256);
  const auto fanout = static_cast<size_t>(rank_.train().eval_fanout[layer]);  // -1: no limit.
  const std::span<const NodeId> nodes = targets_[layer];
  std::vector<std::span<const NodeId>> runs;
  size_t begin = 0;
  size_t rows = 0;
  for (size_t end = 1; end <= nodes.size(); ++end) {
    rows += 2 + 2 * sums + std::min(rank_.graph.shard.neighbours(nodes[end - 1]).size(), fanout);
    if (rows >= most_rows || end == nodes.size()) {
      runs.push_back(nodes.subspan(begin, end - begin));
      begin = end;
      rows = 0;
    }
  }
  return runs;
}

bool Evaluator::run_layer(size_t layer, const Sink& sink) {
  const Wants wants = rank_.learner.wants(layer);
  BatchBuilder builder(rank_.graph,
                       {.fanout = {rank_.train().eval_fanout[layer]},
                        .payload = wants.payload,
                        .degrees = wants.degrees,
                        .relations = wants.relations,
                        .column = layer == 0 ? ColumnId::features : output_of(layer - 1),
                        .normalize = layer == 0 && rank_.train().normalize_features,
                        .labels = std::nullopt});
  Buffer<std::byte> memory;
  for (const auto nodes : chunks(layer)) {
    if (rank_.link.stop_requested()) return false;
    const BatchShape shape = builder.sample(nodes, layer_key(layer));
    memory.resize(shape.bytes());
    const Batch batch = Batch::create(shape, memory);
    builder.fill(batch);
    const auto embedded = layer == 0 ? rank_.embeddings.pull(batch.input_ids) : std::span<float>();
    sink(nodes, rank_.learner.infer(layer, batch, embedded));
    rank_.progress.beat();
  }
  return true;
}

std::optional<Score> Evaluator::evaluate(const Sink& sink) {
  const Waiting evaluating(rank_.progress, Activity::evaluating);
  if (targets_.empty()) find_targets();
  const TaskSpec& task = rank_.train().task;
  const auto judge =
      task.links() ? make_link_judge(rank_, splits_) : make_node_judge(rank_, splits_);
  for (size_t layer = 0; layer < targets_.size(); ++layer) {
    const bool whole =
        run_layer(layer, [&](std::span<const NodeId> nodes, std::span<const float> out) {
          if (layer + 1 == targets_.size()) {
            judge->take(nodes, out);
            if (sink) sink(nodes, out);
            return;
          }
          for (size_t at = 0; at < nodes.size(); ++at) {
            const std::span<float> row = rank_.data.shard.writable_row(output_of(layer), nodes[at]);
            std::ranges::copy(out.subspan(at * row.size(), row.size()), row.begin());
          }
        });
    // This is also the barrier after which the layer's table may be read, and the other
    // overwritten.
    int64_t stopped = whole ? 0 : 1;
    rank_.group.sum({&stopped, 1}, Activity::reducing_evaluation);
    if (stopped > 0) return std::nullopt;
  }
  const std::optional<Findings> findings = judge->conclude();
  if (!findings) return std::nullopt;
  return Score{.metric = task.metric,
               .valid = figure(findings->valid, task.metric),
               .test = figure(findings->test, task.metric),
               .all_valid = findings->valid,
               .all_test = findings->test};
}

}  // namespace drover
