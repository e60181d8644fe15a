#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dist-runtime/prepare/formats/cell.hpp"

namespace drover::prepare {

/// A million features, an id and a label.
inline constexpr size_t max_columns = (1 << 20) + 2;

/// What is known of a table before its rows are read.
struct TableShape {
  size_t width = 0;                ///< 0 for a text file with nothing in it.
  std::vector<std::string> names;  ///< One for each column, or none.
  bool is_array = false;           ///< The rows are nodes 0, 1, 2 and so on, and hold no ids.
  std::optional<uint64_t> rows;
  std::optional<size_t> index;        ///< The column that pandas saved as a named index.
  size_t folder_columns = 0;          ///< How many of the last columns come from KEY=VALUE folders.
  std::vector<std::string> comments;  ///< Some of the comments above a text's first row.
  bool movielens = false;             ///< A text's separator is "::", as only MovieLens has it.
  bool ragged = false;                ///< A text's first rows are of many lengths.
  /// For shards that are joined by name: a file that lacks a column, by that column.
  std::map<size_t, std::string> lacking;
};

/// Streams a table of any format, a row at a time.
class Rows {
 public:
  virtual ~Rows() = default;

  const TableShape& shape() const { return shape_; }
  /// Moves to the next row; false at the end.
  virtual bool next() = 0;
  /// A cell of the current row. Valid until the next row.
  virtual Cell cell(size_t column) const = 0;
  /// The whole row, if it is stored as floats.
  virtual std::span<const float> floats() const { return {}; }
  /// For shards that are joined by name: the number of the current row's.
  virtual size_t shard() const { return 0; }
  /// "FILE:LINE" or "FILE: row N"; before the first row, the file.
  virtual std::string where() const = 0;

  /// Throws "WHERE: MESSAGE".
  [[noreturn]] void refuse(std::string_view message) const;
  /// The column's name in quotes, or its number from 1.
  std::string describe_column(size_t column) const;

 protected:
  TableShape shape_;
};

/// Opens a shard. All but the first are given the first one's shape.
using RowsOpener = std::function<std::unique_ptr<Rows>(const TableShape* first)>;

/// The shards one after another. Those that are not empty must have the same columns.
std::unique_ptr<Rows> concatenate(std::vector<RowsOpener> shards);
/// The shards one after another, with every column that any has. Where one lacks a column, its
/// cells are empty. A shard without a header must have the first one's columns.
std::unique_ptr<Rows> join_by_name(std::vector<RowsOpener> shards);

}  // namespace drover::prepare
