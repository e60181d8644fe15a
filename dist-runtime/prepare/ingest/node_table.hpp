#pragma once

#include "dist-runtime/prepare/ingest/input_graph.hpp"

namespace drover::prepare {

/// The set of nodes of one type, while the type's tables are read. A count, or a table with a row
/// for every node, fixes ("settles") the set; otherwise it is the nodes that edges and labels name.
class NodeTable {
 public:
  static constexpr size_t max_id_bytes = 64 * kib;

  NodeTable(InputGraph& graph, size_t type, const NodeFiles& described, bool zero_missing,
            Workspace& place);

  /// The node that a cell names. It is added if it is new and that is allowed.
  uint32_t node(const Rows& rows, size_t column) {
    const Cell id = rows.cell(column);
    const auto known = nodes.ids.find(id);
    return known ? *known : admit(rows, column, id_in(rows, column));
  }
  /// The node that a foreign key names; none for a gap.
  std::optional<uint32_t> referenced_node(const Rows& rows, size_t column);
  /// The node of row number `row` in a table without ids.
  uint32_t node_at(const TableSource& table, const Rows& rows, uint64_t row) const;
  /// Adds a node that a table of features names, and refuses one that it named before.
  void add_featured_node(const Rows& rows, size_t column);

  /// Fixes the number of nodes at `count`. Throws if another number is known already.
  void settle(const DeclaredCount& count);
  /// Fixes the nodes that have features as those that enrol() has added.
  void settle_by_features(std::string table);
  bool settled() const { return !settled_by_.empty(); }
  bool features_have_ids() const { return features_have_ids_; }
  /// The number of nodes at the time that the set was settled.
  uint32_t settled_count() const { return settled_count_; }
  /// Ends the adding of nodes. Sizes the nodes' arrays, and gives the warnings that are due.
  void close();

  /// Throws unless the nodes of all types, plus `more_bytes`, fit in memory.
  void check_room(uint64_t more_bytes = 0, std::string_view besides = "") const;
  /// Refuses ids that could as well start from 1. Call it if edges name nodes of this type, but
  /// never the first node.
  void check_first_id(const std::string& edges) const;
  /// "paper: ", if there are several types.
  std::string prefix() const;

  InputNodes& nodes;
  const NodeFiles& files;
  const bool zero_missing_features;
  Workspace& workspace;
  std::optional<size_t> id_column;  ///< In `files.table`.

 private:
  uint32_t admit(const Rows& rows, size_t column, const Cell& id);
  uint32_t add(const Rows& rows, const Cell& id);
  Cell id_in(const Rows& rows, size_t column) const;
  void number(const DeclaredCount& count);
  void warn_of_odd_ids() const;
  [[noreturn]] void refuse_unknown_node(const Rows& rows, const Cell& id) const;
  [[noreturn]] void refuse_dangling_key(const Rows& rows, size_t column) const;

  const InputGraph& graph_;
  std::string settled_by_;
  uint32_t settled_count_ = 0;
  bool features_have_ids_ = false;
  std::string first_text_;  ///< Where the first id that is not an integer is.
};

}  // namespace drover::prepare
