// Which columns of a table of edges hold what. That comes from the user, from a convention that
// names them, or from a position that can mean nothing else. Otherwise the table is refused, with
// the flag to add.
#pragma once

#include "dist-runtime/prepare/ingest/columns.hpp"

namespace drover::prepare {

struct EdgeColumns {
  size_t source = 0;
  size_t target = 1;
  std::optional<size_t> relation;
  /// One column with each edge's split by name; or mask columns, named after their splits.
  std::vector<size_t> splits;
};

EdgeColumns choose_edge_columns(const EdgeFiles& files, const Rows& rows);
/// The current row's split. None if its columns give it none.
std::optional<graph::Split> split_in(const Rows& rows, const EdgeColumns& columns);

/// Evidence that a table's sources and targets are different kinds of node.
struct TwoKinds {
  std::string evidence;  ///< "its header names two kinds of node"
  std::string source;
  std::string target;
};

std::optional<TwoKinds> find_two_kinds(const TableSource& table, const Rows& rows,
                                       const EdgeColumns& columns);

}  // namespace drover::prepare
