#include "dist-runtime/graph/verify.hpp"

#include <algorithm>
#include <cmath>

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

void verify_edge_columns(const Part& part, const Manifest& manifest) {
  const PartSpec& spec = manifest.parts.at(part.number());
  std::vector<uint64_t> counts(manifest.relations(), UINT64_MAX);
  for (size_t relation = 0; relation < counts.size(); ++relation) {
    const std::vector<ColumnSpec> columns = manifest.edge_columns(relation);
    if (!columns.empty()) counts[relation] = spec.rows(columns[0].array);
    const EdgeType& type = manifest.type_of(relation);
    if (!type.weighted) continue;
    const std::string& name = columns.at(type.find_column(edge_weight_column).value_or(0)).array;
    for (const float weight : part.array<float>(name, ElementType::f32)) {
      if (!std::isfinite(weight) || weight < 0)
        fail("{} has the weight {}, which is not a finite number from 0", part.path(name).native(),
             weight);
    }
  }
  const EdgeLists& messages = part.two_way();
  for (uint64_t edge = 0; edge < std::min(messages.rows.size(), messages.sources.size()); ++edge) {
    if (messages.rows[edge] >= counts[messages.relation(edge)])
      fail("{} has a row that its columns lack", part.path(array::edge_rows).native());
  }
}

/// Samplers find what is early enough by a binary search.
void verify_time_order(const Part& part, const std::function<void()>& beat) {
  const EdgeLists& messages = part.two_way();
  const auto key = [&](uint64_t edge) {
    return std::pair(messages.relation(edge), messages.times[edge]);
  };
  for (uint32_t row = 0; row < part.nodes().size(); ++row) {
    if (row % 65536 == 0) beat();
    for (uint64_t edge = messages.offsets[row] + 1; edge < messages.offsets[row + 1]; ++edge) {
      if (key(edge) < key(edge - 1))
        fail("{} is not in order for each node and relation",
             part.path(array::edge_times).native());
    }
  }
}

void verify_examples(const Part& part, const Manifest& manifest, size_t number,
                     std::optional<Split> split) {
  using enum array::ExampleField;
  const auto name_of = [&](array::ExampleField field) {
    return array::examples(number, split, field);
  };
  const auto pairs = part.array<std::array<NodeId, 2>>(name_of(ends), ElementType::u32);
  if (pairs.empty()) return;
  const EdgeType& type = manifest.edge_types[number];
  const auto target_type = std::ranges::find(manifest.node_types, type.target, &NodeType::name);
  const NodeRange targets = target_type == manifest.node_types.end()
                                ? NodeRange()
                                : part.nodes_of(target_type - manifest.node_types.begin());
  const uint64_t nodes = manifest.nodes();
  for (const auto [source, target] : pairs) {
    if (index(source) >= nodes || !targets.contains(target))
      fail("{} has an edge that does not end in this part", part.path(name_of(ends)).native());
  }
  // These throw for another element type.
  part.array<uint32_t>(name_of(ids), ElementType::u32);
  part.array<Time>(name_of(times), ElementType::i64);
  part.array<float>(name_of(features), ElementType::f32);
  if (type.labels.empty()) return;
  if (type.labels[0].kind != "class") {
    part.array<float>(name_of(labels), ElementType::f32);
    return;
  }
  for (const int32_t label : part.array<int32_t>(name_of(labels), ElementType::i32)) {
    if (label < (split ? 0 : -1) || std::cmp_greater_equal(label, type.labels[0].classes)) {
      fail("{} has the label {}, which is out of range: the relation's classes are 0 to {}",
           part.path(name_of(labels)).native(), label, type.labels[0].classes - 1);
    }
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
  verify_edge_columns(part, manifest);
  if (manifest.timeline) verify_time_order(part, beat);
  for (size_t type = 0; type < manifest.edge_types.size(); ++type) {
    for (const std::optional<Split> split : splits_and_rest)
      verify_examples(part, manifest, type, split);
  }
  for (size_t type = 0; type < manifest.node_types.size(); ++type) {
    const NodeRange own = part.nodes_of(type);
    verify_splits(part, type, own);
    part.array<Time>(manifest.node_types[type].times, ElementType::i64);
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
