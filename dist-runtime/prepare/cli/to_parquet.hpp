#pragma once

#include <span>

#include "base/files.hpp"

namespace drover {

/// Puts NAME.parquet in the place of NAME.csv, which is one of `predict`'s. `types` are "text",
/// "integer" or "float" for the first columns, and the rest are floats.
void to_parquet(const fs::path& csv, std::span<const std::string> types);

}  // namespace drover
