#include "dist-runtime/ingest/adjacency.hpp"

#include <algorithm>
#include <numeric>

namespace drover {
namespace {

Adjacency build(size_t nodes, std::span<const Edge> edges, bool undirected) {
  Adjacency graph{.offsets = std::vector<uint64_t>(nodes + 1)};
  for (const Edge edge : edges) {
    ++graph.offsets[index(edge.target)];
    if (undirected) ++graph.offsets[index(edge.source)];
  }
  // Each node's list is filled from its end, which leaves its offset at its start.
  std::inclusive_scan(graph.offsets.begin(), graph.offsets.end(), graph.offsets.begin());
  graph.sources.resize(graph.offsets.back());
  for (const Edge edge : edges) {
    graph.sources[--graph.offsets[index(edge.target)]] = edge.source;
    if (undirected) graph.sources[--graph.offsets[index(edge.source)]] = edge.target;
  }

  InputId* const all = graph.sources.data();
  uint64_t kept = 0;
  for (size_t node = 0; node < nodes; ++node) {
    InputId* const begin = all + graph.offsets[node];
    InputId* end = all + graph.offsets[node + 1];
    std::sort(begin, end);
    if (undirected) end = std::unique(begin, end);
    graph.offsets[node] = kept;
    for (const InputId source : std::span(begin, end)) all[kept++] = source;
  }
  graph.offsets.back() = kept;
  graph.sources.resize(kept);
  return graph;
}

}  // namespace

Adjacency directed_adjacency(size_t nodes, std::span<const Edge> edges) {
  return build(nodes, edges, false);
}

Adjacency undirected_adjacency(size_t nodes, std::span<const Edge> edges) {
  return build(nodes, edges, true);
}

double reciprocity(const Adjacency& graph) {
  uint64_t seen = 0;
  uint64_t returned = 0;
  for (size_t node = 0; node < graph.nodes(); node += graph.nodes() / 10000 + 1) {
    for (const InputId source : graph.neighbours(node)) {
      ++seen;
      if (std::ranges::binary_search(graph.neighbours(index(source)), static_cast<InputId>(node))) {
        ++returned;
      }
    }
  }
  return seen == 0 ? 1 : static_cast<double>(returned) / static_cast<double>(seen);
}

}  // namespace drover
