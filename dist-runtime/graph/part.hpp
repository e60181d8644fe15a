#pragma once

#include <map>
#include <span>
#include <string>

#include "base/mapping.hpp"
#include "dist-runtime/graph/ids.hpp"
#include "protocol/manifest.hpp"

namespace drover {

template <class Element>
std::span<const Element> view_as(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const Element*>(bytes.data()), bytes.size() / sizeof(Element)};
}

/// The nodes of consecutive parts.
NodeRange node_range(const Manifest& manifest, Range parts);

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
  fs::path path(const std::string& array) const { return array_path(graph_, number_, array); }

  /// No bytes if the part has no such array.
  std::span<const std::byte> bytes(const std::string& array) const;
  /// Throws if the array holds another type.
  template <class Element>
  std::span<const Element> array(const std::string& name, ElementType type) const {
    expect_type(name, type);
    return view_as<Element>(bytes(name));
  }

  /// The sources of the edges that end in the part's node number `row`.
  std::span<const NodeId> neighbours(size_t row) const {
    return {sources_.data() + offsets_[row], offsets_[row + 1] - offsets_[row]};
  }
  std::span<const uint64_t> offsets() const { return offsets_; }
  std::span<const NodeId> sources() const { return sources_; }
  /// In ascending order.
  std::span<const NodeId> split(Split split, size_t node_type = 0) const;
  /// The id that the input gave the part's node number `row` of that type.
  std::string original_id(size_t node_type, size_t row) const;

 private:
  struct Array {
    ElementType type;
    Mapping mapping;
  };

  void expect_type(const std::string& array, ElementType type) const;

  fs::path graph_;
  int number_;
  NodeRange nodes_;
  std::map<std::string, Array> arrays_;
  std::span<const uint64_t> offsets_;
  std::span<const NodeId> sources_;
};

}  // namespace drover
