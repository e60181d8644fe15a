#pragma once

#include <cstddef>
#include <span>

namespace drover::data {

/// Copies rows of any type, side by side.
void gather_rows(std::span<const float* const> rows, size_t row_bytes, std::byte* out);

}  // namespace drover::data
