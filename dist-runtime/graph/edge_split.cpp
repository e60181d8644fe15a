#include "dist-runtime/graph/edge_split.hpp"

#include "dist-runtime/kernels/random.hpp"

namespace drover {
namespace {

struct Room {
  Room(const Part& part, std::span<std::byte> memory)
      : offsets(reinterpret_cast<uint64_t*>(memory.data())),
        sources(reinterpret_cast<NodeId*>(offsets + part.nodes().size() + 1)),
        relations(reinterpret_cast<uint16_t*>(sources + part.two_way().sources.size())) {}

  uint64_t* offsets;
  NodeId* sources;
  uint16_t* relations;
};

}  // namespace

Split split_of(const EdgeSplit& split, NodeId one, NodeId other) {
  const Key key = Key(split.seed, Purpose::edge_split);
  const double draw = key.at(index(std::min(one, other))).at(index(std::max(one, other))).unit();
  if (one == other || draw >= split.valid + split.test) return Split::train;
  return draw < split.valid ? Split::valid : Split::test;
}

void write_training_edges(const Part& part, const EdgeSplit& split, std::span<std::byte> memory,
                          const std::function<void()>& beat) {
  const EdgeLists& all = part.two_way();
  const Room room(part, memory);
  uint64_t kept = room.offsets[0] = 0;
  for (uint32_t row = 0; row < part.nodes().size(); ++row) {
    for (uint64_t edge = all.offsets[row]; edge < all.offsets[row + 1]; ++edge) {
      if (split_of(split, all.sources[edge], NodeId{part.nodes().begin + row}) != Split::train)
        continue;
      if (!all.relations.empty()) room.relations[kept] = all.relations[edge];
      room.sources[kept++] = all.sources[edge];
    }
    room.offsets[row + 1] = kept;
    if (row % 4096 == 0) beat();
  }
}

EdgeLists read_training_edges(const Part& part, std::span<std::byte> memory) {
  const Room room(part, memory);
  const uint64_t edges = part.two_way().sources.size();
  return {.offsets = {room.offsets, size_t{part.nodes().size()} + 1},
          .sources = {room.sources, edges},
          .relations = {room.relations, part.two_way().relations.empty() ? 0 : edges}};
}

std::vector<Triple> held_out_edges(const Part& part, const Manifest& graph, const EdgeSplit& split,
                                   Split which) {
  std::vector<Triple> edges;
  if (!split.any()) {
    const auto types = static_cast<uint32_t>(graph.edge_types.size());
    const bool inverses = graph.has_inverses();
    for (const Triple edge : part.held_out(which)) {
      edges.push_back(edge);
      if (inverses) edges.push_back({edge.target, edge.relation + types, edge.source});
    }
    return edges;
  }
  const EdgeLists& all = part.two_way();
  for (uint32_t row = 0; row < part.nodes().size(); ++row) {
    const NodeId target{part.nodes().begin + row};
    for (uint64_t edge = all.offsets[row]; edge < all.offsets[row + 1]; ++edge) {
      if (split_of(split, all.sources[edge], target) != which) continue;
      edges.push_back({all.sources[edge], all.relation(edge), target});
    }
  }
  return edges;
}

}  // namespace drover
