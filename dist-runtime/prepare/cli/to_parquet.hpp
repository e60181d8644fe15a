#pragma once

#include <span>

#include "base/files.hpp"

namespace drover::prepare {

/// Replaces NAME.csv, an output of `predict`, with NAME.parquet. `types` are "text", "integer" or
/// "float" for the first columns, and the rest are floats.
void to_parquet(const fs::path& csv, std::span<const std::string> types);

}  // namespace drover::prepare
