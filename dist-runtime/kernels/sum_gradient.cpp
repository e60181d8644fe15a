#include "dist-runtime/kernels/sum_gradient.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/buffer.hpp"

namespace drover::kernels {
namespace {

/// Calls `visit` for each term whose row is one of `rows`, with the row's place among those, the
/// slot that it went to, and its weight.
template <class Visit>
void for_each_term(const int32_t* sources, const Sums& sums, size_t targets, Targets rows,
                   Visit visit) {
  const size_t count = rows.end - rows.begin;
  for (size_t target = 0, slot = 0; target < targets; ++target) {
    if (sums.with_own && target - rows.begin < count) visit(target - rows.begin, slot, 1.0F);
    slot += sums.with_own ? 1 : 0;
    for (size_t number = 0; number < sums.count; ++number, ++slot) {
      const int32_t* edges =
          sums.offsets + (sums.share_edges ? target : target * sums.count + number);
      const float share =
          sums.means ? 1.0F / static_cast<float>(std::max(edges[1] - edges[0], 1)) : 1;
      for (size_t edge = edges[0]; std::cmp_less(edge, edges[1]); ++edge) {
        const size_t row = sources[edge] - rows.begin;
        if (row >= count) continue;
        visit(row, slot,
              sums.weights == nullptr
                  ? share
                  : sums.weights[sums.share_edges ? edge * sums.count + number : edge]);
      }
    }
  }
}

}  // namespace

// The gradient is itself a sum of rows, along the edges turned round.
void sum_gradient(const int32_t* sources, const Sums& sums, size_t targets, const float* of_sums,
                  Targets rows, size_t width, float* out, const RowKernels& set) {
  if (sums.first_edge(targets) * (sums.share_edges ? sums.count : 1) + targets * sums.slots() >
      INT32_MAX)
    throw std::length_error("a layer of a batch is too large for one kernel");
  const size_t count = rows.end - rows.begin;
  std::vector<int32_t> offsets(count + 2);
  for_each_term(sources, sums, targets, rows,
                [&](size_t row, size_t, float) { ++offsets[row + 2]; });
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  Buffer<int32_t> slots(offsets.back());
  Buffer<float> weights(offsets.back());
  for_each_term(sources, sums, targets, rows, [&](size_t row, size_t slot, float weight) {
    const int32_t place = offsets[row + 1]++;
    slots[place] = static_cast<int32_t>(slot);
    weights[place] = weight;
  });
  const auto used =
      static_cast<size_t>(std::ranges::lower_bound(offsets, offsets.back()) - offsets.begin());
  set.sum({.matrix = of_sums, .sources = slots.data()},
          {.offsets = offsets.data(), .weights = weights.data()}, {.end = used}, width, out);
  std::fill(out + used * width, out + count * width, 0.0F);
}

}  // namespace drover::kernels
