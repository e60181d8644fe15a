#pragma once

#include <span>
#include <vector>

#include "base/files.hpp"

namespace drover::prepare {

/// Replaces NAME.csv, an output of `predict`, with NAME.parquet. `types` are "text", "integer" or
/// "float" for the first columns, and the rest are floats.
void to_parquet(const fs::path& csv, std::span<const std::string> types);

struct CsvColumn {
  std::string name;
  std::string type;  ///< SQL's.

  bool operator==(const CsvColumn&) const = default;
};

struct CsvLayout {
  std::vector<CsvColumn> columns;
  bool has_header = true;
  size_t longest_line = 0;  ///< Or an upper bound.
};

/// Replaces the file by one of the same stem in Parquet.
void csv_to_parquet(const fs::path& csv, const CsvLayout& layout);

}  // namespace drover::prepare
