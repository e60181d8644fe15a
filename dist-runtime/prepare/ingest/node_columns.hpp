// Which columns of a table of nodes hold what. That comes from the user, from a convention that
// names them, or from a position that can mean nothing else. Otherwise the table is refused, with
// the flag to add.
#pragma once

#include "dist-runtime/prepare/ingest/columns.hpp"
#include "dist-runtime/prepare/ingest/node_table.hpp"

namespace drover::prepare {

/// The value of --id-column for a table of features whose rows are the nodes in order.
inline constexpr std::string_view no_id_column = "none";

/// The column of ids; none if the table's rows are the nodes in order.
std::optional<size_t> choose_id_column(const NodeTable& node_table, const TableSource& table,
                                       const Rows& rows);

std::vector<size_t> choose_label_columns(const NodeTable& node_table, const TableSource& table,
                                         const Rows& rows, std::optional<size_t> id);

/// The columns that the user names, or else all that are not ids, labels or splits.
std::vector<size_t> choose_feature_columns(const NodeTable& node_table, const TableSource& table,
                                           const Rows& rows, std::optional<size_t> id);

}  // namespace drover::prepare
