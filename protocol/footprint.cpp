#include "protocol/footprint.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace drover {

int table_count(const TrainSpec& train) {
  return std::clamp(static_cast<int>(train.fanout.size()) - 1, 0, 2);
}

uint64_t table_bytes(const TrainSpec& train, uint64_t nodes) {
  return nodes * table_count(train) * train.hidden * sizeof(float);
}

uint64_t default_ring_bytes(const TrainSpec& train, const Manifest& graph, int samplers) {
  // One for the trainer and one for each sampler; a GPU has two more on their way.
  const uint64_t batches = std::max(samplers, 1) + (train.on_gpus ? 3 : 1);
  uint64_t nodes = std::min<uint64_t>(train.batch_size, graph.split_size(Split::train));
  uint64_t indices = nodes;  // The labels.
  // On the CPU, the input layer's edges are not in the batch: their rows arrive already aggregated.
  for (size_t layer = train.fanout.size(); layer-- > (train.on_gpus ? 0 : 1);) {
    const auto fanout = static_cast<uint64_t>(train.fanout[layer]);  // -1 becomes "no limit".
    const uint64_t edges = std::min(nodes * std::min(fanout, graph.max_degree), graph.edges());
    indices += nodes + edges;
    nodes = std::min(nodes + edges, graph.nodes());
  }
  const uint64_t largest = (indices + nodes) * sizeof(int32_t) +
                           nodes * (train.on_gpus ? 1 : 2) * graph.feature_width() * sizeof(float);
  return std::min(batches * largest + mib, gib);
}

CacheLayout::CacheLayout(const Manifest& graph, Range own_parts, uint64_t limit)
    : nodes(graph.nodes() - graph.nodes(own_parts)),
      edges(graph.edges()),
      row_bytes(graph.node_types.empty() ? 0 : graph.feature_width() * sizeof(float)) {
  for (int part = 0; part < own_parts.end; ++part) {
    const uint64_t count = graph.parts.at(part).edge_count();
    if (part < own_parts.begin) {
      edges_before += count;
    } else {
      edges -= count;
    }
  }
  constexpr uint64_t padding = 8;
  const uint64_t member_bytes = (graph.nodes() / 32 + 1) * 8;
  const uint64_t structure_bytes = (nodes + 1) * 8 + nodes * 4 + edges * 4;
  if (nodes == 0 || row_bytes == 0 || limit < member_bytes + padding + row_bytes) return;
  uint64_t room = limit - member_bytes - padding;
  structure = structure_bytes <= room / 2 || structure_bytes + nodes * row_bytes <= room;
  if (structure) room -= structure_bytes;
  rows = std::min({nodes, room / row_bytes, uint64_t{INT32_MAX}});

  members_at = (rows * row_bytes + padding - 1) / padding * padding;
  offsets_at = members_at + member_bytes;
  labels_at = offsets_at + (structure ? (nodes + 1) * 8 : 0);
  sources_at = labels_at + (structure ? nodes * 4 : 0);
  bytes = sources_at + (structure ? edges * 4 : 0);
}

Footprint footprint(const TrainSpec& train, const Manifest& graph, const HostLayout& host,
                    int samplers) {
  // Private memory, which the kernel cannot reclaim; most of a trainer's is LibTorch's.
  constexpr uint64_t trainer_bytes = 64 * mib;
  constexpr uint64_t helper_bytes = 8 * mib;
  const uint64_t trainers = host.ranks.size();
  const CacheLayout cache(graph, host.parts, host.cache_limit);
  Footprint needs{.programs = trainers * trainer_bytes +
                              (trainers * samplers + host.servers.size()) * helper_bytes,
                  .rings = trainers * (train.ring_bytes + (train.on_gpus ? graph.nodes() / 4 : 0)),
                  .tables = table_bytes(train, graph.nodes(host.parts)),
                  .cache = cache.bytes};
  const uint64_t rankers =
      (cache.rows > 0 && cache.rows < cache.nodes ? 1 : 0) + (train.on_gpus ? trainers : 0);
  needs.programs += rankers * ranking_bytes * graph.nodes();
  for (int part = host.parts.begin; part < host.parts.end; ++part) {
    needs.graph += graph.parts.at(part).bytes();
  }
  return needs;
}

}  // namespace drover
