#include "dist-runtime/train/inference/layer.hpp"

#include "budget/footprint.hpp"

namespace drover::train {

int EvaluatedLayer::weighting_fanout() const {
  return rank.train().expected_relations && fanout() < 0 ? rank.train().fanout[number] : -1;
}

data::BatchSpec EvaluatedLayer::batch_spec() const {
  const data::BatchNeeds needs = rank.learner.needs(number);
  return {.fanout = {fanout()},
          .payload = needs.payload,
          .degrees = needs.degrees,
          .relations = needs.relations,
          .input_block = needs.input_block,
          .weighting_fanout = weighting_fanout(),
          .column = number == 0 ? graph::features_column : budget::hidden_table(number - 1),
          .normalize = number == 0 && rank.train().normalize_features,
          .inputs = rank.train().inputs};
}

uint64_t EvaluatedLayer::edges_of(graph::NodeId node) const {
  const auto most = static_cast<uint64_t>(fanout());  // -1: no limit.
  return std::min(rank.graph.shard.neighbours(node).size(), most);
}

budget::ChunkCost EvaluatedLayer::host_cost() const {
  return {rank.train(), rank.data.manifest, number, rank.info.job.hosts.size() > 1,
          rank.info.host().threads};
}

std::vector<graph::Share> EvaluatedLayer::chunks(
    std::initializer_list<budget::ChunkCost> costs) const {
  std::vector<graph::Share> runs;
  for (size_t begin = 0, end = 1; begin < targets.size(); begin = end++) {
    for (uint64_t edges = edges_of(targets[begin]); end < targets.size(); ++end) {
      edges += edges_of(targets[end]);
      const auto exceeded = [&](const budget::ChunkCost& cost) {
        return cost.bytes(end + 1 - begin, edges) > cost.limit;
      };
      if (std::ranges::any_of(costs, exceeded)) break;
    }
    runs.push_back({.first = begin, .count = end - begin});
  }
  return runs;
}

void EvaluatedLayer::visit_sources(
    const std::function<void(std::span<const uint32_t>)>& visit) const {
  data::HopSampler hops(rank.graph);
  for (const graph::Share chunk : chunks({host_cost()})) {
    // The key is the one that a batch of one hop gives its only layer.
    hops.sample(nodes_of(chunk), fanout(), key().at(0), visit);
    rank.progress.beat();
  }
}

std::span<float> EvaluatedLayer::embeddings(std::span<const graph::NodeId> inputs) const {
  return number == 0 ? rank.session.embeddings().pull(inputs) : std::span<float>();
}

}  // namespace drover::train
