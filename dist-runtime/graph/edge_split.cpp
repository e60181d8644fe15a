#include "dist-runtime/graph/edge_split.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "base/random.hpp"
#include "dist-runtime/graph/relations.hpp"

namespace drover::graph {
namespace {

struct Room {
  Room(const Part& part, const Manifest& graph, std::span<std::byte> memory)
      : offsets(reinterpret_cast<uint64_t*>(memory.data())),
        sources(reinterpret_cast<NodeId*>(offsets + part.nodes().size() + 1)),
        rows(reinterpret_cast<uint32_t*>(sources + part.two_way().sources.size()),
             graph.has_edge_columns() ? part.two_way().sources.size() : 0),
        relations(reinterpret_cast<uint16_t*>(rows.data() + rows.size())) {}

  uint64_t* offsets;
  NodeId* sources;
  std::span<uint32_t> rows;
  uint16_t* relations;
};

/// By relation: whether its edges are split.
std::vector<bool> split_relations(const Manifest& graph, const EdgeSplit& split) {
  std::vector<bool> chosen(graph.relations(), true);
  if (!split.relation) return chosen;
  const std::vector<Relation> all = list_relations(graph);
  const auto ends = [&](size_t at) { return std::minmax(all.at(at).source, all.at(at).target); };
  for (size_t at = 0; at < all.size(); ++at) chosen[at] = ends(at) == ends(*split.relation);
  return chosen;
}

void add_each_way(std::span<const Triple> stored, const Manifest& graph,
                  std::vector<Triple>& edges) {
  const auto types = static_cast<uint32_t>(graph.edge_types.size());
  const bool inverses = graph.has_inverses();
  for (const Triple edge : stored) {
    edges.push_back(edge);
    if (inverses) edges.push_back({edge.target, edge.relation + types, edge.source});
  }
}

/// Calls `visit` with the position, target and split of each of the part's edges, in order.
template <class Visit>
void for_each_edge(const Part& part, const Manifest& graph, const EdgeSplit& split, Visit visit) {
  const std::vector<bool> is_split = split_relations(graph, split);
  const EdgeLists& all = part.two_way();
  const auto own = part.array<uint32_t>(array::id_hashes, ElementType::u32);
  auto cut = part.array<uint32_t>(array::cut_hashes, ElementType::u32);
  const auto hash_of = [&](NodeId node) {
    if (own.empty())
      return index(node);  // The first release's graphs keep the splits that they had.
    if (part.nodes().contains(node)) return own[index(node) - part.nodes().begin];
    if (cut.empty()) fail("{} is cut short", part.path(array::cut_hashes).native());
    return std::exchange(cut, cut.subspan(1))[0];
  };
  const Key key(split.seed, Purpose::edge_split);
  for (uint32_t row = 0; row < part.nodes().size(); ++row) {
    const NodeId target{part.nodes().begin + row};
    const uint32_t one = hash_of(target);
    for (uint64_t edge = all.offsets[row]; edge < all.offsets[row + 1]; ++edge) {
      const uint32_t other = hash_of(all.sources[edge]);
      const double draw = key.at(std::min(one, other)).at(std::max(one, other)).unit();
      const bool trains = all.sources[edge] == target || !is_split[all.relation(edge)] ||
                          draw >= split.valid + split.test;
      visit(edge, target, trains ? Split::train : draw < split.valid ? Split::valid : Split::test);
    }
  }
}

}  // namespace

void write_training_edges(const Part& part, const Manifest& graph, const EdgeSplit& split,
                          std::span<std::byte> memory, const std::function<void()>& beat) {
  const EdgeLists& all = part.two_way();
  const Room room(part, graph, memory);
  const std::span offsets(room.offsets, size_t{part.nodes().size()} + 1);
  std::ranges::fill(offsets, 0);
  uint64_t kept = 0;
  for_each_edge(part, graph, split, [&](uint64_t edge, NodeId target, Split own) {
    if (edge % 65536 == 0) beat();
    if (own != Split::train) return;
    if (!all.relations.empty()) room.relations[kept] = all.relations[edge];
    if (!room.rows.empty())
      room.rows[kept] = all.rows.empty() ? static_cast<uint32_t>(edge) : all.rows[edge];
    room.sources[kept++] = all.sources[edge];
    ++offsets[index(target) - part.nodes().begin + 1];
  });
  std::inclusive_scan(offsets.begin(), offsets.end(), offsets.begin());
}

EdgeLists read_training_edges(const Part& part, const Manifest& graph,
                              std::span<std::byte> memory) {
  const Room room(part, graph, memory);
  const uint64_t edges = part.two_way().sources.size();
  return {.offsets = {room.offsets, size_t{part.nodes().size()} + 1},
          .sources = {room.sources, edges},
          .relations = {room.relations, part.two_way().relations.empty() ? 0 : edges},
          .rows = room.rows};
}

std::vector<Triple> held_out_edges(const Part& part, const Manifest& graph, const EdgeSplit& split,
                                   Split which) {
  std::vector<Triple> edges;
  if (!split.any()) {
    add_each_way(part.held_out(which), graph, edges);
    return edges;
  }
  const EdgeLists& all = part.two_way();
  for_each_edge(part, graph, split, [&](uint64_t edge, NodeId target, Split own) {
    if (own == which) edges.push_back({all.sources[edge], all.relation(edge), target});
  });
  return edges;
}

std::vector<Triple> withheld_edges(const Part& part, const Manifest& graph) {
  std::vector<Triple> edges;
  for (const Split split : {Split::train, Split::valid})
    add_each_way(part.withheld(split), graph, edges);
  return edges;
}

}  // namespace drover::graph
