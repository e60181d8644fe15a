#include "dist-runtime/graph/verify.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/units.hpp"

namespace drover {
namespace {

template <class Element, class Visit>
void in_pieces(std::span<const Element> array, const std::function<void()>& beat, Visit visit) {
  constexpr size_t piece = 4 * mib / sizeof(Element);
  for (size_t at = 0; at < array.size(); at += piece) {
    visit(array.subspan(at, std::min(piece, array.size() - at)));
    beat();
  }
}

std::string describe_node(const Part& part, size_t row) {
  const auto ids = part.array<int64_t>(array::original_ids(), ElementType::i64);
  return row < ids.size() ? strf("node {}", ids[row]) : strf("row {}", row);
}

void verify_edges(const Part& part, uint64_t nodes, const std::function<void()>& beat) {
  const auto offsets = part.offsets();
  if (offsets.front() != 0 || offsets.back() != part.sources().size() ||
      !std::ranges::is_sorted(offsets)) {
    fail("{} does not rise from 0 to the number of edges", part.path(array::offsets).native());
  }
  in_pieces(part.sources(), beat, [&](std::span<const NodeId> sources) {
    const uint32_t largest = index(std::ranges::max(sources));
    if (largest >= nodes) {
      fail("{} has an edge from node {}, but the graph has {} nodes",
           part.path(array::sources).native(), largest, nodes);
    }
  });
}

void verify_splits(const Part& part) {
  for (const Split split : all_splits) {
    const auto nodes = part.split(split);
    if (std::ranges::adjacent_find(nodes, std::greater_equal()) != nodes.end() ||
        !std::ranges::all_of(nodes, [&](NodeId node) { return part.nodes().contains(node); })) {
      fail("{} is not an ascending list of this part's nodes",
           part.path(array::split(split)).native());
    }
  }
}

void verify_labels(const Part& part, uint64_t classes) {
  const auto labels = part.array<int32_t>(array::labels(), ElementType::i32);
  const std::string file = part.path(array::labels());
  for (size_t row = 0; row < labels.size(); ++row) {
    if (labels[row] < -1 || std::cmp_greater_equal(labels[row], classes)) {
      fail("{}: {} has the label {}, which is out of range: the graph's classes are 0 to {}", file,
           describe_node(part, row), labels[row], classes - 1);
    }
  }
  for (const Split split : all_splits) {
    for (const NodeId node : part.split(split)) {
      const size_t row = index(node) - part.nodes().begin;
      if (row >= labels.size() || labels[row] < 0) {
        fail("{}: {} is in the {} split, but has no label", file, describe_node(part, row),
             name(split));
      }
    }
  }
}

}  // namespace

void verify(const Part& part, const Manifest& manifest, const std::function<void()>& beat) {
  // Contents first, since "label 9 is out of range" says more than "the checksum differs".
  verify_edges(part, manifest.nodes(), beat);
  verify_splits(part);
  if (manifest.classes() > 0) verify_labels(part, manifest.classes());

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

}  // namespace drover
