#include "dist-runtime/sampling/hot_nodes.hpp"

#include <array>
#include <bit>

#include "dist-runtime/kernels/kernels.hpp"
#include "dist-runtime/sampling/batch_builder.hpp"

namespace drover {
namespace {

constexpr size_t trial_batches = 100;
/// Scores below this come from degrees, and those above it from trial batches.
constexpr uint8_t first_visit = 64;

std::vector<uint8_t> score_nodes(GraphAccess graph, const TrainSpec& train,
                                 std::span<const NodeId> examples, Progress progress) {
  std::vector<uint8_t> scores(graph.placement.nodes());
  for (uint32_t node = graph.shard.nodes().begin; node < graph.shard.nodes().end; ++node) {
    scores[node] =
        static_cast<uint8_t>(std::bit_width(graph.shard.neighbours(NodeId{node}).size()));
  }
  std::vector<NodeId> order(examples.begin(), examples.end());
  const Key key(train.seed, Purpose::trial);
  shuffle(std::span(order), key);
  BatchBuilder builder(graph, {.fanout = train.fanout, .payload = Payload::none, .labels = false});
  std::span<const NodeId> rest = order;
  for (size_t trial = 0; trial < trial_batches && !rest.empty(); ++trial) {
    const auto seeds = rest.first(std::min<size_t>(rest.size(), train.batch_size));
    rest = rest.subspan(seeds.size());
    builder.sample(seeds, key.at(0).at(trial));
    for (const NodeId node : builder.inputs()) {
      uint8_t& score = scores[index(node)];
      score = std::max<uint8_t>(score + 1, first_visit);
    }
    progress.beat();
  }
  return scores;
}

}  // namespace

std::vector<NodeId> choose_hot_nodes(GraphAccess graph, const TrainSpec& train,
                                     std::span<const NodeId> examples, uint64_t capacity,
                                     Progress progress) {
  const uint32_t nodes = graph.placement.nodes();
  uint64_t room = std::min<uint64_t>({capacity, nodes, INT32_MAX});
  if (room == 0) return {};
  const auto scores =
      room == nodes ? std::vector<uint8_t>(nodes) : score_nodes(graph, train, examples, progress);

  // All above the threshold get in, and those at it while there is room.
  std::array<uint64_t, 256> counts{};
  for (const uint8_t score : scores) ++counts[score];
  std::vector<NodeId> hot;
  hot.reserve(room);
  size_t threshold = counts.size() - 1;
  while (counts[threshold] < room) room -= counts[threshold--];
  for (uint32_t node = 0; node < nodes; ++node) {
    if (scores[node] < threshold || (scores[node] == threshold && room == 0)) continue;
    room -= scores[node] == threshold ? 1 : 0;
    hot.push_back(NodeId{node});
  }
  return hot;
}

void fetch_features(GraphAccess graph, std::span<const NodeId> nodes, bool normalize,
                    const std::function<void(std::span<float>)>& take) {
  const size_t width = graph.shard.row_bytes(ColumnId::features) / sizeof(float);
  RowFetcher fetcher(graph);
  Buffer<float> rows;
  while (!nodes.empty()) {
    const auto some = nodes.first(std::min(nodes.size(), 4 * mib / width + 1));
    nodes = nodes.subspan(some.size());
    fetcher.start(ColumnId::features, some);
    graph.servers.wait();
    rows.resize(some.size() * width);
    kernels().copy_rows(fetcher.rows(), normalize, width, rows.data());
    take(rows);
  }
}

}  // namespace drover
