#pragma once

#include "budget/footprint.hpp"
#include "dist-runtime/data/batch/hot_set.hpp"
#include "dist-runtime/graph/shard.hpp"

namespace drover::data {

struct GraphAccess;

/// What a host keeps of other hosts' nodes, in memory that its processes share: the features of
/// some, and perhaps the edges and narrow columns of all. It is filled before the first step, and
/// does not change.
class Cache {
 public:
  /// `memory` has the layout's bytes, and is zeroed or is another process's cache.
  Cache(std::span<std::byte> memory, const budget::CacheLayout& layout,
        const graph::Manifest& manifest, const graph::Shard& shard, bool stored_edges = true);

  const budget::CacheLayout& layout() const { return layout_; }
  /// Fetches the features of these nodes, which are ascending and as many as the layout has rows.
  void fill(GraphAccess graph, std::span<const graph::NodeId> nodes);

  // The cached row of another host's node; null if it is not cached.
  const std::byte* row(graph::ColumnId column, graph::NodeId node) const {
    if (static_cast<size_t>(column) >= by_column_.size()) return nullptr;
    const Rows& rows = by_column_[static_cast<size_t>(column)];
    if (rows.start == nullptr) return nullptr;
    if (rows.of_all) return rows.start + place(node) * rows.stride;
    const auto row = members_.row_of(node);
    return row ? rows.start + *row * rows.stride : nullptr;
  }
  /// Needs the cached structure. Points at where the node's edges start and end in sources().
  const uint64_t* offsets(graph::NodeId node) const {
    return offsets_ + place(node) + (index(node) < own_.begin ? 0 : 1);
  }
  const graph::NodeId* sources() const { return sources_; }
  /// The copy of one of Manifest::message_arrays() of another host's part; null if there is none.
  const std::byte* array(int part, const std::string& name) const {
    const auto found = arrays_.at(part).find(name);
    return found == arrays_.at(part).end() ? nullptr : found->second.data();
  }
  /// Whether the cached edges are the stored ones, so that array() goes with them.
  bool has_stored_edges() const { return layout_.structure && stored_edges_; }
  const uint16_t* relations() const { return layout_.relations ? relations_ : nullptr; }

 private:
  struct Rows {
    std::byte* start = nullptr;
    size_t stride = 0;
    bool of_all = true;  ///< Of the remote nodes, and not only the members.
  };
  /// Rows that are each from the column of their node's type.
  struct Table {
    Rows rows;
    std::vector<std::optional<graph::ColumnId>> columns;  ///< By node type.
  };

  size_t place(graph::NodeId node) const {
    return index(node) < own_.begin ? index(node) : index(node) - own_.size();
  }
  /// Fetches the edges and narrow columns of the remote nodes at places `begin` up to `end`.
  /// `offset` points at the first one's offset.
  void fill_structure(GraphAccess graph, size_t begin, size_t end, uint64_t* offset);

  budget::CacheLayout layout_;
  graph::NodeRange own_;
  bool stored_edges_;
  Table features_;
  std::vector<Table> narrow_;
  std::vector<Rows> by_column_;
  HotSet members_;
  uint64_t* offsets_;  ///< For the nodes before this host's, and then for those after.
  graph::NodeId* sources_;
  uint16_t* relations_;
  std::vector<std::map<std::string, std::span<std::byte>>> arrays_;  ///< By part.
};

}  // namespace drover::data
