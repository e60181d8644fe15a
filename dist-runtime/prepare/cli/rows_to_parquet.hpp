#pragma once

#include "base/files.hpp"

namespace drover::prepare {

/// Replaces NAME.rows, which the Python package's job.write has made, by NAME.parquet.
///
/// The file is any number of chunks. Each is a line of JSON with `rows`, and with `columns` that
/// have a `name`, a `type`, and a `width` if they are vectors. Then comes each column's data: its
/// elements, or for the type "text" each row's length as u64, and the rows' UTF-8.
void rows_to_parquet(const fs::path& file);

}  // namespace drover::prepare
