#pragma once

// Which columns of a table hold what. Where that is not plain, these throw, naming the flag.

#include "dist-runtime/ingest/description.hpp"

namespace drover {

/// By name, in any letter case, or by number from 1. Several columns may have one name.
std::vector<size_t> find_columns(const Rows& rows, std::span<const std::string> names);

struct EdgeColumns {
  size_t source = 0;
  size_t target = 1;
  std::optional<size_t> relation;
};

/// `may_have_relation` is false where the relation is known already.
EdgeColumns choose_edge_columns(const Source& table, const Rows& rows, bool may_have_relation);
/// As --id-column, for a table of features whose rows are the nodes in order.
inline constexpr std::string_view no_id_column = "none";
/// In a table of nodes. `is_node` judges a column by its first value; it may be null.
size_t choose_id_column(const Source& table, const Rows& rows, const std::string& wanted,
                        const std::function<bool(const Cell&)>& is_node);
std::vector<size_t> choose_label_columns(const Source& table, const Rows& rows,
                                         std::optional<size_t> id, LabelKind kind);
/// Those that are not `taken`, and are not the row numbers that pandas adds.
std::vector<size_t> other_columns(const Rows& rows, std::span<const size_t> taken);

/// "column 3", "columns 'a', 'b' and 4 more".
std::string describe_columns(const Rows& rows, std::span<const size_t> columns);

}  // namespace drover
