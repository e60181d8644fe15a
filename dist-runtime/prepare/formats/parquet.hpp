#pragma once

#include "dist-runtime/prepare/formats/bytes.hpp"
#include "dist-runtime/prepare/formats/rows.hpp"

namespace drover::prepare {

/// A Parquet file, through DuckDB. A column of lists of numbers counts as that many columns, all
/// under its name, and so does one of Spark's vectors. A named index of pandas' is a column too.
/// The lists in `ragged_columns` stay one column, of text such as "[1, 2]".
std::unique_ptr<Rows> open_parquet(Region file, std::span<const std::string> ragged_columns,
                                   const Workspace& workspace);

}  // namespace drover::prepare
