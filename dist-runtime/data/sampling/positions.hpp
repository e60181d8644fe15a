#pragma once

#include <cstdint>
#include <vector>

#include "base/random.hpp"

namespace drover::data {

/// Floyd's algorithm: writes `count` distinct positions below `degree`. `taken` is a bitmap that is
/// all clear before and after.
inline void pick_positions(uint32_t degree, uint32_t count, Key key, std::vector<uint64_t>& taken,
                           uint32_t* out) {
  const auto draw = [&](uint32_t pick) {
    return static_cast<uint32_t>(key.at(pick).below(uint64_t{degree - count + pick} + 1));
  };
  if (degree <= 64) {
    // Here collisions are too common to be predicted, so this has no branch.
    uint64_t mask = 0;
    for (uint32_t pick = 0; pick < count; ++pick) {
      const uint32_t drawn = draw(pick);
      out[pick] =
          drawn + static_cast<uint32_t>(mask >> drawn & 1) * (degree - count + pick - drawn);
      mask |= uint64_t{1} << out[pick];
    }
    return;
  }
  if (taken.size() * 64 < degree) taken.resize(degree / 64 + 1);
  for (uint32_t pick = 0; pick < count; ++pick) {
    uint32_t position = draw(pick);
    if ((taken[position / 64] >> (position % 64) & 1) != 0) position = degree - count + pick;
    taken[position / 64] |= uint64_t{1} << (position % 64);
    out[pick] = position;
  }
  for (uint32_t pick = 0; pick < count; ++pick) taken[out[pick] / 64] = 0;
}

}  // namespace drover::data
