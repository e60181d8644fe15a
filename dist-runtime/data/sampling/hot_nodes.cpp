#include "dist-runtime/data/sampling/hot_nodes.hpp"

#include <cmath>
#include <numeric>
#include <ranges>

#include "dist-runtime/data/sampling/hop_sampler.hpp"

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
  // Each host begins with its own nodes, so that they do not all ask the same one.
  const uint64_t first = graph.shard.nodes().begin;
  for (uint64_t next = first; next < first + chances.size();) {
    for (nodes.clear(); next < first + chances.size() && nodes.size() < 16384; ++next) {
      const auto node = static_cast<uint32_t>(next % chances.size());
      if (chances[node] > least * key.at(0).at(node).unit()) nodes.push_back(graph::NodeId{node});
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
                                            HotLimits limits, protocol::Progress progress) {
  const uint64_t capacity = std::min<uint64_t>(limits.capacity, INT32_MAX);
  if (capacity == 0) return {};
  const uint32_t count = graph.book.nodes();
  std::vector<bool> has_rows(manifest.node_types.size());
  for (size_t type = 0; type < has_rows.size(); ++type)
    has_rows[type] = manifest.cached_column(type).has_value();
  std::vector<graph::NodeId> nodes;
  nodes.reserve(count - limits.left_out.size());
  for (uint32_t node = 0; node < count; ++node) {
    const graph::NodeId id{node};
    if (!limits.left_out.contains(id) && has_rows[graph.book.type_of(id)]) nodes.push_back(id);
  }
  if (capacity >= nodes.size() && limits.least_chance == 0) return nodes;

  std::vector<float> chances(count);
  const float seeded = static_cast<float>(train.batch_size) / static_cast<float>(examples.size());
  for (const graph::NodeId node : examples) chances[index(node)] = std::min(seeded, 1.0F);
  for (size_t layer = train.fanout.size(); layer-- > 0;)
    expand(graph, train.fanout[layer], Key(train.seed, Purpose::trial).at(layer), chances,
           progress);
  std::erase_if(nodes,
                [&](graph::NodeId node) { return chances[index(node)] < limits.least_chance; });
  if (capacity >= nodes.size()) return nodes;
  std::ranges::nth_element(
      nodes, nodes.begin() + static_cast<ptrdiff_t>(capacity), {},
      [&](graph::NodeId node) { return std::pair(-chances[index(node)], node); });
  nodes.resize(capacity);
  std::ranges::sort(nodes);
  return nodes;
}

std::vector<graph::Share> runs_to_load(std::span<const graph::NodeId> nodes, uint64_t most,
                                       graph::NodeRange own) {
  std::vector<graph::Share> runs;
  for (uint64_t first = 0; first < nodes.size(); first += most)
    runs.push_back({.first = first, .count = std::min(most, nodes.size() - first)});
  const auto start = std::ranges::lower_bound(
      runs, own.begin, {}, [&](graph::Share run) { return index(nodes[run.first]); });
  std::ranges::rotate(runs, start);
  return runs;
}

uint64_t RowUses::used() const {
  return counts_.size() - std::ranges::count(counts_, 0);
}

std::vector<graph::NodeId> RowUses::most_used(uint64_t capacity) const {
  // How many to take of the nodes with each count.
  std::array<uint64_t, UINT8_MAX + 1> quotas{};
  for (const uint8_t count : counts_) ++quotas[count];
  quotas[0] = 0;
  capacity = std::min<uint64_t>(capacity, INT32_MAX);
  for (uint64_t& quota : std::views::reverse(quotas)) {
    quota = std::min(quota, capacity);
    capacity -= quota;
  }
  std::vector<graph::NodeId> nodes;
  for (uint32_t node = 0; node < counts_.size(); ++node) {
    uint64_t& quota = quotas[counts_[node]];
    if (quota == 0) continue;
    --quota;
    nodes.push_back(graph::NodeId{node});
  }
  return nodes;
}

}  // namespace drover::data
