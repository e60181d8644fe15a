#pragma once

#include <algorithm>
#include <cstdint>

namespace drover::graph {

struct Share {
  uint64_t first = 0;
  uint64_t count = 0;
};

/// Run number `part` of `total` items cut into `parts` runs whose lengths differ by at most one.
constexpr Share share_of(uint64_t total, uint64_t part, uint64_t parts) {
  const uint64_t first = total * part / parts;
  return {.first = first, .count = total * (part + 1) / parts - first};
}

}  // namespace drover::graph
