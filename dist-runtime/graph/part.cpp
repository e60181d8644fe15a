#include "dist-runtime/graph/part.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <charconv>

#include "base/error.hpp"

namespace drover::graph {

NodeRange node_range(const Manifest& manifest, Range parts) {
  if (manifest.nodes() > max_nodes) fail("the graph has more than {} nodes", max_nodes);
  return {.begin = static_cast<uint32_t>(manifest.nodes({.begin = 0, .end = parts.begin})),
          .end = static_cast<uint32_t>(manifest.nodes({.begin = 0, .end = parts.end}))};
}

Part::Part(const fs::path& graph, const Manifest& manifest, int number)
    : graph_(graph),
      number_(number),
      nodes_(node_range(manifest, {.begin = number, .end = number + 1})) {
  for (const auto& [name, spec] : manifest.parts.at(number).arrays) {
    const std::string file = path(name);
    Mapping mapping(open_file(file, O_RDONLY).get(), Mapping::Access::read, file);
    if (mapping.bytes().size() != spec.bytes()) {
      fail("{} has {} bytes, and should have {}", file, mapping.bytes().size(), spec.bytes());
    }
    arrays_.emplace(name, Array{.type = spec.type, .mapping = std::move(mapping)});
  }
  uint32_t next = nodes_.begin;
  for (const uint64_t count : manifest.parts[number].nodes) {
    by_type_.push_back({.begin = next, .end = static_cast<uint32_t>(next + count)});
    next = by_type_.back().end;
  }
  const auto lists = [this](const std::string& prefix) {
    return EdgeLists{.offsets = array<uint64_t>(prefix + array::offsets, ElementType::u64),
                     .sources = array<NodeId>(prefix + array::sources, ElementType::u32),
                     .relations = array<uint16_t>(prefix + array::edge_types, ElementType::u16)};
  };
  edges_ = lists("");
  two_way_ = manifest.has_inverses() ? lists(array::two_way) : edges_;
  two_way_.ids = array<uint32_t>(array::edge_ids, ElementType::u32);
  two_way_.rows = array<uint32_t>(array::edge_rows, ElementType::u32);
  two_way_.times = array<Time>(array::edge_times, ElementType::i64);
  messages_ = two_way_;
}

std::span<const Triple> Part::held_out(Split split) const {
  return array<Triple>(array::held_out_edges(split), ElementType::u32);
}

std::span<const Triple> Part::withheld(Split split) const {
  return array<Triple>(array::withheld_edges(split), ElementType::u32);
}

void Part::prefer_huge_pages() const {
  for (const auto& [name, array] : arrays_) {
    madvise(array.mapping.bytes().data(), array.mapping.bytes().size(), MADV_HUGEPAGE);
  }
}

std::span<const std::byte> Part::bytes(const std::string& array) const {
  const auto found = arrays_.find(array);
  return found == arrays_.end() ? std::span<std::byte>() : found->second.mapping.bytes();
}

std::span<const NodeId> Part::split(Split split, size_t node_type) const {
  return array<NodeId>(array::split(split, node_type), ElementType::u32);
}

std::string Part::original_id(size_t node_type, size_t row) const {
  const auto integers = array<int64_t>(array::original_ids(node_type), ElementType::i64);
  if (row < integers.size()) return std::to_string(integers[row]);
  const auto ends = array<uint64_t>(array::id_ends(node_type), ElementType::u64);
  const auto text = array<char>(array::id_text(node_type), ElementType::u8);
  const uint64_t begin = row == 0 || row >= ends.size() ? 0 : ends[row - 1];
  if (row >= ends.size() || begin > ends[row] || ends[row] > text.size()) {
    fail("{} is damaged: it has no id for row {}", path(array::id_ends(node_type)).native(), row);
  }
  return {text.data() + begin, ends[row] - begin};
}

void Part::for_each_id(size_t node_type, uint32_t count,
                       const std::function<void(uint32_t, std::string_view)>& visit) const {
  const auto integers = array<int64_t>(array::original_ids(node_type), ElementType::i64);
  const auto ends = array<uint64_t>(array::id_ends(node_type), ElementType::u64);
  const auto text = array<char>(array::id_text(node_type), ElementType::u8);
  std::array<char, 20> digits{};
  for (uint32_t row = 0; row < count; ++row) {
    if (row < integers.size()) {
      visit(row, {digits.data(), std::to_chars(digits.begin(), digits.end(), integers[row]).ptr});
      continue;
    }
    const uint64_t begin = row == 0 ? 0 : ends[row - 1];
    visit(row, std::string_view(text.data(), text.size()).substr(begin, ends[row] - begin));
  }
}

void Part::expect_type(const std::string& array, ElementType type) const {
  const auto found = arrays_.find(array);
  if (found != arrays_.end() && found->second.type != type) {
    fail("{} holds {}, and this release reads it only as {}", path(array).native(),
         name(found->second.type), name(type));
  }
}

}  // namespace drover::graph
