#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "dist-runtime/graph/message_index.hpp"

namespace drover::graph {

/// A column's place in Shard::columns(). All hosts have the same columns, in the same order.
enum class ColumnId : uint32_t {};

/// A value that every node has, or every node of some types: `width` elements for each.
struct Column {
  std::string name;
  std::vector<size_t> node_types;  ///< Ascending; empty if all nodes have it.
  ElementType type = ElementType::f32;
  size_t width = 0;
  std::string array;  ///< Of the parts; empty for a writable column.

  size_t row_bytes() const { return width * element_size(type); }
  bool covers(size_t node_type) const {
    return node_types.empty() || std::ranges::binary_search(node_types, node_type);
  }
};

// Every node type has the first two columns, with a width of 0 if the graph lacks them.
inline constexpr const char* features_column = "features";
inline constexpr const char* labels_column = "labels";
inline constexpr const char* embeddings_column = "embeddings";

/// All that one host holds: its parts, and its nodes' rows of the writable tables. Servers answer
/// from it, and the host's own clients read it directly.
class Shard {
 public:
  Shard(const fs::path& graph, const Manifest& manifest, Range parts);

  /// Adds a writable column of floats, whose rows lie `stride` bytes apart at the start of
  /// `memory`. Its readers and writers keep out of each other's way by a collective.
  ColumnId add_column(std::string name, size_t width, std::span<std::byte> memory, size_t stride,
                      std::vector<size_t> node_types = {});

  /// Adds a column without rows, which attach() may give some while other columns are being read.
  ColumnId reserve_column();
  /// Like add_column(), for a reserved one.
  void attach(ColumnId id, Column column, std::span<std::byte> memory, size_t stride);

  NodeRange nodes() const { return nodes_; }
  std::span<const Part> parts() const { return parts_; }
  std::span<Part> parts() { return parts_; }

  /// The node must be one of nodes().
  const Part& part_of(NodeId node) const { return parts_[last_begun(begins_, node)]; }
  /// The sources of the node's incoming messages.
  std::span<const NodeId> neighbours(NodeId node) const {
    const Part& part = part_of(node);
    const uint64_t* offsets = &part.messages().offsets[index(node) - part.nodes().begin];
    return part.messages().sources.subspan(offsets[0], offsets[1] - offsets[0]);
  }

  /// The edges that carry messages to this host's nodes: all, or one relation's. Each index is
  /// made when it is first asked for, which must be after any Part::set_messages().
  const MessageIndex& messages(std::optional<uint32_t> relation = {}) const;

  std::span<const Column> columns() const { return columns_; }
  const Column& column(ColumnId id) const { return columns_[static_cast<size_t>(id)]; }
  /// Throws if the node type has no such column. Without a type, it finds the first that any has.
  ColumnId find(std::string_view name, std::optional<size_t> node_type = {}) const;
  /// The column that has a ColumnSpec's rows.
  ColumnId find(const ColumnSpec& spec) const;
  /// Whether the node is this host's, and has a row in the column.
  bool has(ColumnId id, NodeId node) const {
    const Storage& rows = storage_[static_cast<size_t>(id)];
    return !rows.pieces.empty() && rows.pieces[last_begun(rows.begins, node)].nodes.contains(node);
  }

  const std::byte* row(ColumnId id, NodeId node) const {
    const Storage& rows = storage_[static_cast<size_t>(id)];
    const Piece& piece = rows.pieces[last_begun(rows.begins, node)];
    return piece.start + (index(node) - piece.nodes.begin) * rows.stride;
  }
  /// row() for each of the nodes.
  template <class Element>
  void find_rows(ColumnId id, std::span<const NodeId> nodes, const Element** out) const {
    const size_t stride = storage_[static_cast<size_t>(id)].stride;
    const Piece* const pieces = storage_[static_cast<size_t>(id)].pieces.data();
    const std::span begins = storage_[static_cast<size_t>(id)].begins;
    for (const NodeId node : nodes) {
      const Piece& piece = pieces[last_begun(begins, node)];
      *out++ = reinterpret_cast<const Element*>(piece.start +
                                                (index(node) - piece.nodes.begin) * stride);
    }
  }

  /// The bytes of a writable column's rows, with what lies between them, such as optimizer state.
  std::span<std::byte> writable_rows(ColumnId id, NodeRange nodes) {
    const Storage& rows = storage_[static_cast<size_t>(id)];
    if (nodes.size() == 0) return {};
    return rows.writable.subspan(row(id, NodeId{nodes.begin}) - rows.writable.data(),
                                 nodes.size() * rows.stride);
  }
  /// The same for all the rows that a part has.
  std::span<std::byte> writable_rows(ColumnId id, const Part& part);
  std::span<float> writable_row(ColumnId id, NodeId node) {
    const auto bytes = writable_rows(id, {.begin = index(node), .end = index(node) + 1});
    return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
  }

 private:
  struct Piece {
    const std::byte* start;
    NodeRange nodes;
  };
  /// Where a column's rows lie.
  struct Storage {
    size_t stride = 0;
    std::vector<Piece> pieces;     ///< By part, and within it by node type.
    std::vector<uint32_t> begins;  ///< Each piece's first node.
    std::span<std::byte> writable;

    void add(const std::byte* start, NodeRange nodes) {
      pieces.push_back({start, nodes});
      begins.push_back(nodes.begin);
    }
  };
  struct Indices {
    std::mutex mutex;
    std::map<std::optional<uint32_t>, MessageIndex> by_relation;
  };

  /// The last of the ascending `begins` that is not above the node, or else the first.
  static size_t last_begun(std::span<const uint32_t> begins, NodeId node) {
    // A binary search without branches, since a sampled node's part cannot be predicted.
    size_t first = 0;
    for (size_t count = begins.size(); count > 1; count -= count / 2)
      first += begins[first + count / 2] <= index(node) ? count / 2 : 0;
    return first;
  }

  NodeRange nodes_;
  std::vector<Part> parts_;
  std::vector<uint32_t> begins_;
  std::vector<Column> columns_;
  std::vector<Storage> storage_;
  std::unique_ptr<Indices> indices_ = std::make_unique<Indices>();
};

}  // namespace drover::graph
