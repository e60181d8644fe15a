#include "dist-runtime/graph/verify.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"

namespace drover::graph {
namespace {

template <class Element, class Visit>
void in_pieces(std::span<const Element> array, const std::function<void()>& beat, Visit visit) {
  constexpr size_t piece = 4 * mib / sizeof(Element);
  for (size_t at = 0; at < array.size(); at += piece) {
    visit(array.subspan(at, std::min(piece, array.size() - at)));
    beat();
  }
}

void verify_edges(const Part& part, const EdgeLists& edges, const std::string& prefix,
                  uint64_t nodes, uint64_t types, const std::function<void()>& beat) {
  const auto file = [&](const char* array) { return part.path(prefix + array).native(); };
  if (edges.offsets.front() != 0 || edges.offsets.back() != edges.sources.size() ||
      !std::ranges::is_sorted(edges.offsets)) {
    fail("{} does not rise from 0 to the number of edges", file(array::offsets));
  }
  in_pieces(edges.sources, beat, [&](std::span<const NodeId> sources) {
    const uint32_t largest = index(std::ranges::max(sources));
    if (largest >= nodes) {
      fail("{} has an edge from node {}, but the graph has {} nodes", file(array::sources), largest,
           nodes);
    }
  });
  if (!edges.relations.empty() && std::ranges::max(edges.relations) >= types) {
    fail("{} has a type that the manifest does not list", file(array::edge_types));
  }
}

void verify_edge_rows(const Part& part, const PartSpec& spec) {
  const auto rows = part.array<uint32_t>(array::edge_rows, ElementType::u32);
  for (uint64_t edge = 0; edge < std::min(rows.size(), part.edges().sources.size()); ++edge) {
    if (rows[edge] >= spec.edges[part.edges().relation(edge)])
      fail("{} has a row that its columns lack", part.path(array::edge_rows).native());
  }
}

void verify_held_out(const Part& part, const Manifest& manifest) {
  const uint64_t nodes = manifest.nodes();
  for (const Split split : all_splits) {
    for (const std::string& name : {array::held_out_edges(split), array::withheld_edges(split)}) {
      for (const auto [source, type, target] : part.array<Triple>(name, ElementType::u32)) {
        if (index(source) >= nodes || type >= manifest.edge_types.size() ||
            !part.nodes().contains(target)) {
          fail("{} has an edge that does not end in this part", part.path(name).native());
        }
      }
    }
  }
}

void verify_splits(const Part& part, size_t type, NodeRange own) {
  for (const Split split : all_splits) {
    const auto nodes = part.split(split, type);
    if (std::ranges::adjacent_find(nodes, std::greater_equal()) != nodes.end() ||
        !std::ranges::all_of(nodes, [&](NodeId node) { return own.contains(node); })) {
      fail("{} is not an ascending list of this part's nodes",
           part.path(array::split(split, type)).native());
    }
  }
}

void verify_classes(const Part& part, size_t type, NodeRange own, uint64_t classes) {
  const auto labels = part.array<int32_t>(array::labels(type), ElementType::i32);
  const std::string file = part.path(array::labels(type));
  for (size_t row = 0; row < labels.size(); ++row) {
    if (labels[row] < -1 || std::cmp_greater_equal(labels[row], classes)) {
      fail("{}: node {} has the label {}, which is out of range: the graph's classes are 0 to {}",
           file, part.original_id(type, row), labels[row], classes - 1);
    }
  }
  for (const Split split : all_splits) {
    for (const NodeId node : part.split(split, type)) {
      if (const size_t row = index(node) - own.begin; labels[row] < 0) {
        fail("{}: node {} is in the {} split, but has no label", file, part.original_id(type, row),
             name(split));
      }
    }
  }
}

}  // namespace

void verify(const Part& part, const Manifest& manifest, const std::function<void()>& beat) {
  // Contents first, since "label 9 is out of range" says more than "the checksum differs".
  verify_edges(part, part.edges(), "", manifest.nodes(), manifest.edge_types.size(), beat);
  if (manifest.has_inverses()) {
    verify_edges(part, part.two_way(), array::two_way, manifest.nodes(), manifest.relations(),
                 beat);
  }
  verify_held_out(part, manifest);
  verify_edge_rows(part, manifest.parts.at(part.number()));
  for (size_t type = 0; type < manifest.node_types.size(); ++type) {
    const NodeRange own = part.nodes_of(type);
    verify_splits(part, type, own);
    const auto& labels = manifest.node_types[type].labels;
    if (!labels.empty() && labels[0].kind == "class")
      verify_classes(part, type, own, labels[0].classes);
  }

  for (const auto& [array, spec] : manifest.parts.at(part.number()).arrays) {
    Hasher hasher;
    in_pieces(part.bytes(array), beat,
              [&](std::span<const std::byte> bytes) { hasher.add(bytes); });
    if (hasher.digest() != spec.checksum) {
      fail("{} is damaged: its checksum is {}, and the manifest says {}", part.path(array).native(),
           hasher.digest(), spec.checksum);
    }
  }
}

}  // namespace drover::graph
