#pragma once

// Inputs and comparisons for the tests of the kernels.

#include <cmath>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "tests/harness/checks.hpp"

namespace drover::testing {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

inline Floats random_floats(size_t count, uint64_t seed) {
  Floats values(count);
  for (size_t at = 0; at < count; ++at) {
    values[at] = static_cast<float>(Key(seed, Purpose::trial).at(at).unit() - 0.3);
  }
  return values;
}

/// The largest difference, over the reference's largest value.
inline double error(std::span<const float> ours, const Doubles& reference) {
  REQUIRE(ours.size() == reference.size());
  double worst = 0;
  double largest = 1e-30;
  for (size_t at = 0; at < ours.size(); ++at) {
    worst = std::isnan(ours[at]) ? INFINITY : std::max(worst, std::abs(ours[at] - reference[at]));
    largest = std::max(largest, std::abs(reference[at]));
  }
  return worst / largest;
}

/// Checks that each instruction set gives the bits that the first gave.
class SameBits {
 public:
  void check(const Floats& values) {
    if (first_.empty()) first_ = values;
    CHECK((values == first_));
  }

 private:
  Floats first_;
};

/// 25 runs of 0 to 6 edges, from 31 rows.
struct RandomEdges {
  explicit RandomEdges(size_t runs = 25) {
    for (size_t run = 0; run < runs; ++run)
      offsets.push_back(offsets.back() + static_cast<int32_t>(run % 7));
    for (int32_t edge = 0; edge < offsets.back(); ++edge)
      sources.push_back(static_cast<int32_t>(Key(1, Purpose::trial).at(edge).below(runs + 6)));
  }

  std::vector<int32_t> offsets{0};
  std::vector<int32_t> sources;
};

}  // namespace drover::testing
