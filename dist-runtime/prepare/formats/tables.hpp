#pragma once

// From the name that a user gives to the rows of a table, whatever its format.

#include "dist-runtime/prepare/formats/dialect.hpp"
#include "dist-runtime/prepare/formats/shards.hpp"

namespace drover::prepare {

enum class Format { text, npy, zip, parquet, matrix_market };

/// Detects the format from the first bytes. Throws, with the remedy, for archives and the like that
/// Drover does not read.
Format format_of(Bytes& bytes);

struct TableHints {
  /// Which of an array's sides the table's rows are. The last two are for edges, and differ only
  /// for a square array.
  enum class Orientation { rows, columns, longer_side };

  TextHints text;
  Orientation orientation = Orientation::rows;
  std::string key;             ///< Which array of an .npz file; not needed if it has only one.
  bool joins_by_name = false;  ///< Whether shards may differ in their columns.
  /// The columns of Parquet whose lists may have any length, and so are read as text.
  std::vector<std::string> ragged_columns;
};

std::unique_ptr<Rows> open_table(std::unique_ptr<Bytes> bytes, const TableHints& hints,
                                 const TableShape* first, Workspace& workspace);
std::unique_ptr<Rows> open_table(const std::string& pattern, std::span<const fs::path> shards,
                                 const TableHints& hints, Workspace& workspace);

}  // namespace drover::prepare
