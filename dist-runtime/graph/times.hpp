#pragma once

#include <cstdint>

namespace drover::graph {

/// When a node or an edge came to be. From files, it is in microseconds since 1970, UTC.
using Time = int64_t;

/// The time of what has none, and so is earlier than every example.
inline constexpr Time timeless = INT64_MIN;
/// The time of an example that has none, and so sees everything.
inline constexpr Time end_of_time = INT64_MAX;

}  // namespace drover::graph
