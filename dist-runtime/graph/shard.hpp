#pragma once

#include <algorithm>
#include <vector>

#include "dist-runtime/graph/part.hpp"

namespace drover {

/// Names a value that every node has, or every node of one type. All hosts number their columns
/// alike. The features and labels here are the first type's.
enum class ColumnId : uint32_t { features, labels, embeddings };

/// The writable table with this number.
constexpr ColumnId table_column(int table) {
  return ColumnId{static_cast<uint32_t>(ColumnId::embeddings) + 1 + static_cast<uint32_t>(table)};
}

inline constexpr int most_tables = 3;

constexpr ColumnId features_of(size_t node_type) {
  return node_type == 0 ? ColumnId::features
                        : table_column(most_tables + 2 * static_cast<int>(node_type - 1));
}

constexpr ColumnId labels_of(size_t node_type) {
  return ColumnId{static_cast<uint32_t>(features_of(node_type)) + 1};
}

/// All that one host holds: its parts, and its nodes' rows of the writable tables. Servers answer
/// from it, and the host's own clients read it directly.
class Shard {
 public:
  Shard(const fs::path& graph, const Manifest& manifest, Range parts);

  /// Cuts shared memory into tables with these numbers of floats a node. Readers and writers of a
  /// table keep out of each other's way by a collective.
  void add_tables(std::span<std::byte> memory, std::span<const size_t> widths);
  /// The same for the embeddings, which are `stride` bytes apart.
  void add_embeddings(std::span<std::byte> memory, size_t width, size_t stride);

  NodeRange nodes() const { return nodes_; }
  std::span<const Part> parts() const { return parts_; }
  std::span<Part> parts() { return parts_; }

  /// The node must be one of nodes().
  const Part& part_of(NodeId node) const { return parts_[part_index(node)]; }
  /// The sources of its messages.
  std::span<const NodeId> neighbours(NodeId node) const {
    const Part& part = part_of(node);
    const uint64_t* offsets = &part.messages().offsets[index(node) - part.nodes().begin];
    return part.messages().sources.subspan(offsets[0], offsets[1] - offsets[0]);
  }

  /// The edges that carry messages to this host's nodes, in order of target.
  uint64_t message_count() const;
  Triple message(uint64_t position) const;

  bool has(ColumnId column) const { return static_cast<size_t>(column) < columns_.size(); }
  /// Whether the node is this host's, and has a row there.
  bool has(ColumnId column, NodeId node) const {
    const auto& pieces = columns_[static_cast<size_t>(column)].pieces;
    return nodes_.contains(node) && !pieces.empty() &&
           pieces[part_index(node)].nodes.contains(node);
  }
  size_t row_bytes(ColumnId column) const {
    return columns_[static_cast<size_t>(column)].row_bytes;
  }
  const std::byte* row(ColumnId id, NodeId node) const {
    const Column& column = columns_[static_cast<size_t>(id)];
    const Piece& piece = column.pieces[part_index(node)];
    return piece.start + (index(node) - piece.nodes.begin) * column.stride;
  }
  /// Of a table, or of the embeddings, where it includes the optimizer's state.
  std::span<std::byte> writable_rows(ColumnId id, NodeRange nodes) {
    const Column& column = columns_[static_cast<size_t>(id)];
    return column.writable.subspan((nodes.begin - nodes_.begin) * column.stride,
                                   nodes.size() * column.stride);
  }
  std::span<float> writable_row(ColumnId column, NodeId node) {
    const auto bytes = writable_rows(column, {.begin = index(node), .end = index(node) + 1});
    return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
  }

 private:
  struct Piece {
    const std::byte* start;
    NodeRange nodes;
  };
  struct Column {
    size_t row_bytes = 0;
    size_t stride = 0;
    std::vector<Piece> pieces;  ///< By part.
    std::span<std::byte> writable;
  };

  Column writable_column(std::span<std::byte> memory, size_t width, size_t stride) const;

  size_t part_index(NodeId node) const {
    if (begins_.size() == 1) return 0;
    return static_cast<size_t>(std::ranges::upper_bound(begins_, index(node)) - begins_.begin()) -
           1;
  }

  NodeRange nodes_;
  std::vector<Part> parts_;
  std::vector<uint32_t> begins_;
  std::vector<Column> columns_;
};

}  // namespace drover
