#include "dist-runtime/prepare/cli/synthetic_graph.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace drover::prepare {

SyntheticGraph::SyntheticGraph(const GenerateOptions& options)
    : options_(options),
      id_at_(shuffled_ids(Draw::order)),
      community_of_(options.nodes),
      weight_before_(size_t{options.nodes} + 1) {
  for (uint32_t community = 0; community < options.communities; ++community) {
    const graph::Share places = graph::share_of(options.nodes, community, options.communities);
    for (uint64_t place = places.first; place < places.first + places.count; ++place) {
      community_of_[id_at_[place]] = community;
      const double pareto =
          std::pow(1 - key(Draw::weights).at(place).unit(), -1 / (options.exponent - 1));
      weight_before_[place + 1] = weight_before_[place] + std::min(pareto, options.max_weight);
    }
  }
}

void SyntheticGraph::for_each_edge(const std::function<void(uint32_t, uint32_t)>& visit) const {
  const graph::Share everywhere{.first = 0, .count = options_.nodes};
  const auto draws = static_cast<uint64_t>(options_.degree * options_.nodes / 2);
  for (uint64_t edge = 0; edge < draws; ++edge) {
    const Key draw = key(Draw::edges).at(edge);
    const uint32_t source = pick(everywhere, draw.at(0));
    const graph::Share community =
        graph::share_of(options_.nodes, community_of_[source], options_.communities);
    const uint32_t target =
        pick(draw.at(1).unit() < options_.inside ? community : everywhere, draw.at(2));
    if (source != target) visit(source, target);
  }
}

Key SyntheticGraph::key(Draw draw) const {
  return Key(options_.seed, Purpose::generation).at(static_cast<uint64_t>(draw));
}

std::vector<uint32_t> SyntheticGraph::shuffled_ids(Draw draw) const {
  std::vector<uint32_t> ids(options_.nodes);
  std::iota(ids.begin(), ids.end(), 0);
  shuffle(std::span(ids), key(draw));
  return ids;
}

/// A node from these places, in proportion to its weight.
uint32_t SyntheticGraph::pick(graph::Share places, Key draw) const {
  const auto bounds = std::span(weight_before_).subspan(places.first, places.count + 1);
  const double point = std::lerp(bounds.front(), bounds.back(), draw.unit());
  const auto after = std::upper_bound(bounds.begin() + 1, bounds.end() - 1, point);
  return id_at_[places.first + static_cast<size_t>(after - bounds.begin()) - 1];
}

double gaussian(Key key) {
  return std::sqrt(-2 * std::log(1 - key.at(0).unit())) *
         std::cos(2 * std::numbers::pi * key.at(1).unit());
}

}  // namespace drover::prepare
