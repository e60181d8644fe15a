#include "dist-runtime/trainer/evaluator.hpp"

#include <cstring>

#include "dist-runtime/sampling/schedule.hpp"

namespace drover {
namespace {

constexpr std::array evaluated_splits{Split::valid, Split::test};

class NodeSet {
 public:
  explicit NodeSet(uint32_t nodes) : bits_(nodes / 8 + 1) {}
  void insert(uint32_t node) { bits_[node / 8] |= 1U << (node % 8); }
  bool contains(uint32_t node) const { return (bits_[node / 8] >> (node % 8) & 1) != 0; }
  std::span<uint8_t> bits() { return bits_; }

 private:
  std::vector<uint8_t> bits_;
};

std::optional<double> ratio(int64_t part, int64_t whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

Key Evaluator::layer_key(size_t layer) const {
  return Key(rank_.train().seed, Purpose::evaluation).at(layer);
}

void Evaluator::find_targets() {
  NodeSet needed(rank_.graph.placement.nodes());
  for (const Part& part : rank_.graph.shard.parts()) {
    for (const Split split : splits_) {
      for (const NodeId node : part.split(split)) needed.insert(index(node));
    }
  }
  const Range ranks = rank_.member.host().ranks;
  HopSampler hops(rank_.graph);
  targets_.resize(rank_.train().eval_fanout.size());
  for (size_t layer = targets_.size(); layer-- > 0;) {
    std::vector<NodeId> own;
    for (uint32_t node = rank_.graph.shard.nodes().begin; node < rank_.graph.shard.nodes().end;
         ++node) {
      if (splits_.empty() || needed.contains(node)) own.push_back(NodeId{node});
    }
    const Share share = share_of(own.size(), rank_.number() - ranks.begin, ranks.size());
    const auto mine = std::span(own).subspan(share.first, share.count);
    targets_[layer].assign(mine.begin(), mine.end());
    if (layer == 0 || splits_.empty()) continue;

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
  const size_t row_bytes = layer == 0 ? rank_.graph.shard.row_bytes(ColumnId::features) +
                                            rank_.graph.shard.row_bytes(ColumnId::embeddings)
                                      : rank_.train().hidden * sizeof(float);
  const size_t most_rows = evaluation_chunk_bytes(rank_.train()) / std::max<size_t>(row_bytes, 256);
  const auto fanout = static_cast<size_t>(rank_.train().eval_fanout[layer]);  // -1: no limit.
  const std::span<const NodeId> nodes = targets_[layer];
  std::vector<std::span<const NodeId>> runs;
  size_t begin = 0;
  size_t rows = 0;
  for (size_t end = 1; end <= nodes.size(); ++end) {
    rows += 2 + std::min(rank_.graph.shard.neighbours(nodes[end - 1]).size(), fanout);
    if (rows >= most_rows || end == nodes.size()) {
      runs.push_back(nodes.subspan(begin, end - begin));
      begin = end;
      rows = 0;
    }
  }
  return runs;
}

void Evaluator::score(std::span<const NodeId> nodes, std::span<const float> scores,
                      std::span<int64_t> counts) const {
  if (rank_.graph.shard.row_bytes(ColumnId::labels) == 0) return;
  const size_t classes = scores.size() / nodes.size();
  for (size_t at = 0; at < nodes.size(); ++at) {
    const auto row = scores.subspan(at * classes, classes);
    int32_t label = 0;
    std::memcpy(&label, rank_.graph.shard.row(ColumnId::labels, nodes[at]), sizeof label);
    const bool correct = std::ranges::max_element(row) - row.begin() == label;
    for (size_t split = 0; split < evaluated_splits.size(); ++split) {
      if (std::ranges::binary_search(
              rank_.graph.shard.part_of(nodes[at]).split(evaluated_splits[split]), nodes[at])) {
        counts[2 * split] += correct ? 1 : 0;
        counts[2 * split + 1] += 1;
      }
    }
  }
}

bool Evaluator::run_layer(size_t layer, const Sink& sink) {
  BatchBuilder builder(rank_.graph,
                       {.fanout = {rank_.train().eval_fanout[layer]},
                        .payload = rank_.learner.payload(layer),
                        .column = layer == 0 ? ColumnId::features : output_of(layer - 1),
                        .normalize = layer == 0 && rank_.train().normalize_features,
                        .labels = false});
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

std::optional<Accuracy> Evaluator::evaluate(const Sink& sink) {
  const Waiting evaluating(rank_.progress, Activity::evaluating);
  if (targets_.empty()) find_targets();
  // Correct and all, for each split; and then the ranks that stopped.
  std::array<int64_t, 5> counts{};
  for (size_t layer = 0; layer < targets_.size(); ++layer) {
    const bool whole =
        run_layer(layer, [&](std::span<const NodeId> nodes, std::span<const float> out) {
          if (layer + 1 == targets_.size()) {
            score(nodes, out, counts);
            if (sink) sink(nodes, out);
            return;
          }
          for (size_t at = 0; at < nodes.size(); ++at) {
            const std::span<float> row = rank_.data.shard.writable_row(output_of(layer), nodes[at]);
            std::ranges::copy(out.subspan(at * row.size(), row.size()), row.begin());
          }
        });
    counts.back() = whole ? 0 : 1;
    // After the last layer this sums the counts. Before it they are zero, and it is the barrier
    // after which this layer's table may be read, and the other one overwritten.
    rank_.group.sum(counts, Activity::reducing_evaluation);
    if (counts.back() > 0) return std::nullopt;
  }
  return Accuracy{.valid = ratio(counts[0], counts[1]), .test = ratio(counts[2], counts[3])};
}

}  // namespace drover
