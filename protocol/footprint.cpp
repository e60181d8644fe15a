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

uint64_t default_ring_bytes(const TrainSpec& train, const Manifest& graph) {
  constexpr uint64_t batches = 4;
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

Footprint footprint(const TrainSpec& train, const Manifest& graph, const HostLayout& host,
                    int samplers) {
  // Private memory, which the kernel cannot reclaim; most of a trainer's is LibTorch's.
  constexpr uint64_t trainer_bytes = 64 * mib;
  constexpr uint64_t helper_bytes = 8 * mib;
  const uint64_t trainers = host.ranks.size();
  Footprint needs{.programs = trainers * trainer_bytes +
                              (trainers * samplers + host.servers.size()) * helper_bytes,
                  .rings = trainers * (train.ring_bytes + (train.on_gpus ? graph.nodes() / 4 : 0)),
                  .tables = table_bytes(train, graph.nodes(host.parts))};
  for (int part = host.parts.begin; part < host.parts.end; ++part) {
    needs.graph += graph.parts.at(part).bytes();
  }
  return needs;
}

}  // namespace drover
