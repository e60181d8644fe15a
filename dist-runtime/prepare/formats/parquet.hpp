#pragma once

#include "dist-runtime/prepare/formats/bytes.hpp"
#include "dist-runtime/prepare/formats/rows.hpp"

namespace drover::prepare {

/// A Parquet file, through DuckDB. A column of lists of numbers counts as that many columns, all
/// under its name, and so does one of Spark's vectors. A named index of pandas' is a column too.
std::unique_ptr<Rows> open_parquet(Region file, const Workspace& workspace);

}  // namespace drover::prepare
