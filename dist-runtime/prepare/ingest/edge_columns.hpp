// Which columns of a table of edges hold what. That comes from the user, from a convention that
// names them, or from a position that can mean nothing else. Otherwise the table is refused, with
// the flag to add.
#pragma once

#include "dist-runtime/prepare/ingest/columns.hpp"

namespace drover {

struct EdgeColumns {
  size_t source = 0;
  size_t target = 1;
  std::optional<size_t> relation;
  /// One that has each edge's split by name; or masks, which are named after their splits.
  std::vector<size_t> splits;
};

EdgeColumns choose_edge_columns(const EdgeFiles& files, const Rows& rows);
/// What the current row's `splits` say. An edge that is in none is for training.
Split split_in(const Rows& rows, const EdgeColumns& columns);

/// What a table says of its two ends being of different kinds.
struct TwoKinds {
  std::string evidence;  ///< "its header names two kinds of node"
  std::string source;
  std::string target;
};

std::optional<TwoKinds> find_two_kinds(const TableSource& table, const Rows& rows,
                                       const EdgeColumns& columns);

}  // namespace drover
