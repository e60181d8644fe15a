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

Evaluator::Evaluator(const EvaluationSpec& spec, GraphAccess graph, Shard& tables, Group& group,
                     Progress progress)
    : spec_(spec), graph_(graph), tables_(tables), group_(group), progress_(progress) {}

Key Evaluator::layer_key(size_t layer) const {
  return Key(spec_.train.seed, Purpose::evaluation).at(layer);
}

void Evaluator::find_targets() {
  NodeSet needed(graph_.placement.nodes());
  for (const Part& part : graph_.shard.parts()) {
    for (const Split split : evaluated_splits) {
      for (const NodeId node : part.split(split)) needed.insert(index(node));
    }
  }
  HopSampler hops(graph_);
  targets_.resize(spec_.train.eval_fanout.size());
  for (size_t layer = targets_.size(); layer-- > 0;) {
    std::vector<NodeId> own;
    for (uint32_t node = graph_.shard.nodes().begin; node < graph_.shard.nodes().end; ++node) {
      if (needed.contains(node)) own.push_back(NodeId{node});
    }
    const Share share = share_of(own.size(), spec_.local_rank, spec_.local_ranks);
    const auto mine = std::span(own).subspan(share.first, share.count);
    targets_[layer].assign(mine.begin(), mine.end());
    if (layer == 0) break;

    for (const auto chunk : chunks(layer)) {
      // The key is the one that a batch of one hop gives its only layer.
      hops.sample(chunk, spec_.train.eval_fanout[layer], layer_key(layer).at(0),
                  [&](std::span<const uint32_t> neighbours) {
                    for (const uint32_t neighbour : neighbours) needed.insert(neighbour);
                  });
      progress_.beat();
    }
    group_.bitwise_or(needed.bits(), Activity::reducing_evaluation);
  }
}

std::vector<std::span<const NodeId>> Evaluator::chunks(size_t layer) const {
  const size_t row_bytes =
      layer == 0 ? graph_.shard.row_bytes(ColumnId::features) : spec_.train.hidden * sizeof(float);
  const size_t most_rows = 64 * mib / std::max<size_t>(row_bytes, 256);
  const auto fanout = static_cast<size_t>(spec_.train.eval_fanout[layer]);  // -1: no limit.
  const std::span<const NodeId> nodes = targets_[layer];
  std::vector<std::span<const NodeId>> runs;
  size_t begin = 0;
  size_t rows = 0;
  for (size_t end = 1; end <= nodes.size(); ++end) {
    rows += 2 + std::min(graph_.shard.neighbours(nodes[end - 1]).size(), fanout);
    if (rows >= most_rows || end == nodes.size()) {
      runs.push_back(nodes.subspan(begin, end - begin));
      begin = end;
      rows = 0;
    }
  }
  return runs;
}

void Evaluator::score(std::span<const NodeId> nodes, std::span<const float> scores,
                      std::span<int64_t, 4> counts) const {
  const size_t classes = scores.size() / nodes.size();
  for (size_t at = 0; at < nodes.size(); ++at) {
    const auto row = scores.subspan(at * classes, classes);
    int32_t label = 0;
    std::memcpy(&label, graph_.shard.row(ColumnId::labels, nodes[at]), sizeof label);
    const bool correct = std::ranges::max_element(row) - row.begin() == label;
    for (size_t split = 0; split < evaluated_splits.size(); ++split) {
      if (std::ranges::binary_search(graph_.shard.part_of(nodes[at]).split(evaluated_splits[split]),
                                     nodes[at])) {
        counts[2 * split] += correct ? 1 : 0;
        counts[2 * split + 1] += 1;
      }
    }
  }
}

Accuracy Evaluator::evaluate(Learner& learner) {
  const Waiting evaluating(progress_, Activity::evaluating);
  if (targets_.empty()) find_targets();

  std::array<int64_t, 4> counts{};  // Correct and all, for each split.
  Buffer<std::byte> memory;
  for (size_t layer = 0; layer < targets_.size(); ++layer) {
    const int table = static_cast<int>(layer % 2);
    BatchBuilder builder(graph_,
                         {.fanout = {spec_.train.eval_fanout[layer]},
                          .payload = learner.payload(),
                          .column = layer == 0 ? ColumnId::features : table_column(1 - table),
                          .normalize = layer == 0 && spec_.train.normalize_features,
                          .labels = false});
    for (const auto nodes : chunks(layer)) {
      const BatchShape shape = builder.sample(nodes, layer_key(layer));
      memory.resize(shape.bytes());
      const Batch batch = Batch::create(shape, memory);
      builder.fill(batch);
      const std::span<const float> out = learner.infer(layer, batch);
      if (layer + 1 == targets_.size()) {
        score(nodes, out, counts);
      } else {
        for (size_t at = 0; at < nodes.size(); ++at) {
          const auto row = tables_.writable_row(table, nodes[at]);
          std::memcpy(row.data(), out.data() + at * spec_.train.hidden, row.size());
        }
      }
      progress_.beat();
    }
    // After the last layer this sums the counts. Before it they are zero, and it is the barrier
    // after which this layer's table may be read, and the other one overwritten.
    group_.sum(counts, Activity::reducing_evaluation);
  }
  return {.valid = ratio(counts[0], counts[1]), .test = ratio(counts[2], counts[3])};
}

}  // namespace drover
