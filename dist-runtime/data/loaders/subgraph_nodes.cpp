#include "dist-runtime/data/loaders/subgraph_nodes.hpp"

#include "base/error.hpp"
#include "base/random.hpp"

namespace drover::data {

void SubgraphNodes::begin(std::span<const graph::NodeId> seeds, uint32_t first_component) {
  nodes_.clear();
  if (disjoint_) {
    components_.clear();
    std::ranges::fill(slots_, -1);
    for (const graph::NodeId seed : seeds) insert(seed, first_component++);
    return;
  }
  distinct_.clear();
  first_place_.clear();
  for (const graph::NodeId seed : seeds) {
    if (distinct_.insert(seed) == std::ssize(first_place_))
      first_place_.push_back(static_cast<graph::LocalId>(nodes_.size()));
    nodes_.push_back(seed);
  }
  repeats_ = static_cast<graph::LocalId>(seeds.size() - first_place_.size());
}

void SubgraphNodes::relabel(std::span<graph::LocalId> words) {
  const size_t known = distinct_.nodes().size();
  distinct_.relabel(words);
  if (repeats_ == 0) return;
  const auto fresh = distinct_.nodes().subspan(known);
  nodes_.insert(nodes_.end(), fresh.begin(), fresh.end());
  for (graph::LocalId& word : words) word = place_after_repeats(word);
}

graph::LocalId SubgraphNodes::place_of(graph::NodeId node) {
  const graph::LocalId number = distinct_.number_of(node);
  return number < 0 ? -1 : place_after_repeats(number);
}

graph::LocalId& SubgraphNodes::slot_of(graph::NodeId node, uint32_t component) {
  // A component's nodes come together, so the first probes are in a window of its own, which stays
  // in the CPU's cache. What does not fit there is spread over the whole table.
  constexpr size_t window = 512;
  constexpr size_t near_probes = 4;
  const uint64_t hash = scramble(uint64_t{component} << 32 | index(node));
  const size_t near = size_t{component} * (window + 17) + (hash >> 32) % window;
  for (size_t probe = 0;; ++probe) {
    graph::LocalId& place =
        slots_[((probe < near_probes ? near : hash) + probe) & (slots_.size() - 1)];
    if (place < 0 || (nodes_[place] == node && components_[place] == component)) return place;
  }
}

graph::LocalId SubgraphNodes::insert(graph::NodeId node, uint32_t component) {
  if (4 * nodes_.size() >= slots_.size()) {
    if (nodes_.size() > INT32_MAX / 2) fail("the sampled neighbourhoods are too large");
    slots_.assign(2 * slots_.size(), -1);
    for (graph::LocalId place = 0; place < std::ssize(nodes_); ++place)
      slot_of(nodes_[place], components_[place]) = place;
  }
  graph::LocalId& place = slot_of(node, component);
  if (place < 0) {
    place = static_cast<graph::LocalId>(nodes_.size());
    nodes_.push_back(node);
    components_.push_back(component);
  }
  return place;
}

}  // namespace drover::data
