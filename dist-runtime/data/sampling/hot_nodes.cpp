#include "dist-runtime/data/sampling/hot_nodes.hpp"

#include <cmath>
#include <numeric>

#include "dist-runtime/data/sampling/feature_reader.hpp"
#include "dist-runtime/data/sampling/hop_sampler.hpp"
#include "dist-runtime/data/sampling/row_fetcher.hpp"

namespace drover::data {
namespace {

/// In one hop, a sample of this many stands for all the nodes that are unlikely to be reached.
constexpr double most_expanded = 4e6;

/// Carries each node's chance of being in a batch one hop further.
void expand(GraphAccess graph, int fanout, Key key, std::vector<float>& chances,
            protocol::Progress progress) {
  const auto least =
      static_cast<float>(std::accumulate(chances.begin(), chances.end(), 0.0) / most_expanded);
  // A sample of a hub's edges stands for all of them too.
  const int looked_at = fanout < 0 || fanout > 1 << 20 ? -1 : std::max(8 * fanout, 128);
  std::vector<float> picks(chances.size());  // How often each node is expected to be picked.
  HopSampler hops(graph);
  std::vector<graph::NodeId> nodes;
  for (uint32_t next = 0; next < chances.size();) {
    for (nodes.clear(); next < chances.size() && nodes.size() < 16384; ++next) {
      if (chances[next] > least * key.at(0).at(next).unit()) nodes.push_back(graph::NodeId{next});
    }
    size_t at = 0;
    hops.sample(nodes, looked_at, key.at(1), [&](std::span<const uint32_t> neighbours) {
      const auto degree = static_cast<float>(neighbours.size());
      const float share = fanout < 0 ? 1 : std::min(static_cast<float>(fanout) / degree, 1.0F);
      const float weight = std::max(chances[index(nodes[at++])], least) * share;
      for (const uint32_t neighbour : neighbours) picks[neighbour] += weight;
    });
    progress.beat();
  }
  for (size_t node = 0; node < chances.size(); ++node) {
    chances[node] -= (1 - chances[node]) * std::expm1(-picks[node]);
  }
}

}  // namespace

std::vector<graph::NodeId> choose_hot_nodes(GraphAccess graph, const graph::Manifest& manifest,
                                            const catalog::TrainSpec& train,
                                            std::span<const graph::NodeId> examples,
                                            uint64_t capacity, protocol::Progress progress,
                                            graph::NodeRange left_out) {
  capacity = std::min<uint64_t>(capacity, INT32_MAX);
  if (capacity == 0) return {};
  const uint32_t count = graph.book.nodes();
  std::vector<bool> has_rows(manifest.node_types.size());
  for (size_t type = 0; type < has_rows.size(); ++type)
    has_rows[type] = manifest.cached_column(type).has_value();
  std::vector<graph::NodeId> nodes;
  nodes.reserve(count - left_out.size());
  for (uint32_t node = 0; node < count; ++node) {
    const graph::NodeId id{node};
    if (!left_out.contains(id) && has_rows[graph.book.type_of(id)]) nodes.push_back(id);
  }
  if (capacity >= nodes.size()) return nodes;

  std::vector<float> chances(count);
  const float seeded = static_cast<float>(train.batch_size) / static_cast<float>(examples.size());
  for (const graph::NodeId node : examples) chances[index(node)] = std::min(seeded, 1.0F);
  for (size_t layer = train.fanout.size(); layer-- > 0;)
    expand(graph, train.fanout[layer], Key(train.seed, Purpose::trial).at(layer), chances,
           progress);
  std::ranges::nth_element(
      nodes, nodes.begin() + static_cast<ptrdiff_t>(capacity), {},
      [&](graph::NodeId node) { return std::pair(-chances[index(node)], node); });
  nodes.resize(capacity);
  std::ranges::sort(nodes);
  return nodes;
}

void fetch_features(GraphAccess graph, std::span<const graph::NodeId> nodes,
                    const catalog::TrainSpec& train,
                    const std::function<void(std::span<float>)>& take) {
  const graph::ColumnId features = graph.shard.find(graph::features_column);
  const size_t width = graph.shard.column(features).width;
  const FeatureReader reader(
      width, train.inputs.features.empty() ? catalog::FeatureMap() : train.inputs.features[0],
      train.normalize_features, train.inputs.signed_sums);
  RowFetcher fetcher(graph);
  Buffer<float> rows;
  while (!nodes.empty()) {
    const auto some = nodes.first(std::min(nodes.size(), 4 * mib / width + 1));
    nodes = nodes.subspan(some.size());
    fetcher.start(features, some);
    graph.servers.wait();
    rows.resize(some.size() * width);
    reader.copy(fetcher.rows(), rows.data());
    take(rows);
  }
}

}  // namespace drover::data
