#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "base/mapping.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "dist-runtime/graph/manifest.hpp"

namespace drover::graph {

template <class Element>
std::span<const Element> view_as(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

/// The nodes of consecutive parts.
NodeRange node_range(const Manifest& manifest, Range parts);

/// For each of a part's nodes, the edges that end in it, by relation and then by source or time.
struct EdgeLists {
  std::span<const uint64_t> offsets;
  std::span<const NodeId> sources;
  std::span<const uint16_t> relations;  ///< Empty if there is one relation.
  // Only for messages, and only if the graph has the arrays of these names.
  std::span<const uint32_t> ids;
  std::span<const uint32_t> rows;
  std::span<const Time> times;

  /// The number of edges. The arrays may have room for more.
  uint64_t count() const { return offsets.back(); }
  uint32_t relation(uint64_t edge) const { return relations.empty() ? 0 : relations[edge]; }
};

/// One part's arrays, mapped read-only.
class Part {
 public:
  /// Checks the files' sizes, and not their contents; see verify().
  Part(const fs::path& graph, const Manifest& manifest, int number);

  /// Rows are read at random, so with small pages nearly each misses the TLB. But where the part
  /// does not fit in memory, each would read megabytes from the disk.
  void prefer_huge_pages() const;

  int number() const { return number_; }
  NodeRange nodes() const { return nodes_; }
  NodeRange nodes_of(size_t node_type) const { return by_type_[node_type]; }
  fs::path path(const std::string& array) const { return array_path(graph_, number_, array); }

  /// No bytes if the part has no such array.
  std::span<const std::byte> bytes(const std::string& array) const;
  /// Throws if the array holds another type.
  template <class Element>
  std::span<const Element> array(const std::string& name, ElementType type) const {
    expect_type(name, type);
    return view_as<Element>(bytes(name));
  }

  /// The graph's edges, without those that it holds out.
  const EdgeLists& edges() const { return edges_; }
  /// edges(), plus their inverses if the graph has them.
  const EdgeLists& two_way() const { return two_way_; }
  /// The edges that carry this job's messages: two_way(), unless the job holds some out itself.
  const EdgeLists& messages() const { return messages_; }
  void set_messages(EdgeLists lists) { messages_ = lists; }
  std::span<const Triple> held_out(Split split) const;
  std::span<const Triple> withheld(Split split) const;

  /// The split's nodes in this part, in ascending order.
  std::span<const NodeId> split(Split split, size_t node_type = 0) const;
  /// The id that the input gave the part's node number `row` of that type.
  std::string original_id(size_t node_type, size_t row) const;
  /// Calls `visit` with each of the first `count` rows and its original_id(), much faster.
  void for_each_id(size_t node_type, uint32_t count,
                   const std::function<void(uint32_t, std::string_view)>& visit) const;

 private:
  struct Array {
    ElementType type;
    Mapping mapping;
  };

  void expect_type(const std::string& array, ElementType type) const;

  fs::path graph_;
  int number_;
  NodeRange nodes_;
  std::vector<NodeRange> by_type_;
  std::map<std::string, Array> arrays_;
  EdgeLists edges_;
  EdgeLists two_way_;
  EdgeLists messages_;
};

}  // namespace drover::graph
