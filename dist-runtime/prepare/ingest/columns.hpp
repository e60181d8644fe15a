// Finding, sampling and naming the columns of a table.
#pragma once

#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

/// Finds columns by name, in any letter case, or by number from 1. Several may have one name.
std::vector<size_t> find_columns(const Rows& rows, std::span<const std::string> names);
/// Whether the header has the name.
bool has_named_column(const Rows& rows, const std::string& name);
/// As find_columns(), for a column that a description names: several if it is a list in Parquet.
/// Refuses one that any of the table's files lacks.
std::vector<size_t> find_list_column(const Rows& rows, const ColumnName& column);
size_t find_column(const Rows& rows, const ColumnName& column);
/// As find_list_column(), but some files may lack it, and all may if labels are optional.
std::vector<size_t> find_label_column(const Rows& rows, const ColumnRoles& roles,
                                      const ColumnName& column);
/// All the labels' columns; none if optional ones are absent.
std::vector<size_t> find_label_columns(const Rows& rows, const ColumnRoles& roles);
bool is_label_column(const Rows& rows, const ColumnRoles& roles, const ColumnName& column);
/// The columns that the table has, of those that have a role.
std::vector<size_t> columns_with_roles(const Rows& rows, const ColumnRoles& roles);
/// The columns that are not `taken`, and are not named as row numbers.
std::vector<size_t> other_columns(const Rows& rows, std::span<const size_t> taken);

/// What the first rows show of one column.
struct ColumnSample {
  std::vector<std::string> values;  ///< Without missing values.
  std::set<std::string> distinct;
  bool numbers = true;
  bool fractions = false;
  bool counts = true;  ///< Whether it only numbers the rows, from 0 or from 1.
  size_t steps = 0;    ///< How many of its values are one more than the one before.
  double most = 0;

  bool is_unique() const { return distinct.size() == values.size(); }
  /// How many of its distinct values the other has too.
  size_t shared_with(const ColumnSample& other) const;
};

std::vector<ColumnSample> sample_columns(const TableSource& table, std::span<const size_t> columns);

/// Lists all the columns, with a range for each long run: `columns "age" and "f0" to "f99"`.
std::string describe_columns(const Rows& rows, std::span<const size_t> columns);
/// The column, spelled as a command-line flag takes it.
std::string column_argument(const Rows& rows, size_t column);

}  // namespace drover::prepare
