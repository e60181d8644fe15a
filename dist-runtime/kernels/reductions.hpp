#pragma once

// Sums along a row. They are taken in 16 lanes on every instruction set, so that they vectorise and
// have one order.

#include <array>
#include <cstring>
#include <utility>

#include "base/simd.hpp"

namespace drover::kernels {

inline constexpr size_t reduction_lanes = 16;

inline float add_lanes(const simd::Vector<reduction_lanes>& lanes) {
  const simd::Vector<8> eight = __builtin_shufflevector(lanes, lanes, 0, 1, 2, 3, 4, 5, 6, 7) +
                                __builtin_shufflevector(lanes, lanes, 8, 9, 10, 11, 12, 13, 14, 15);
  const simd::Vector<4> four = __builtin_shufflevector(eight, eight, 0, 1, 2, 3) +
                               __builtin_shufflevector(eight, eight, 4, 5, 6, 7);
  const simd::Vector<4> two = four + __builtin_shufflevector(four, four, 2, 3, 0, 1);
  return two[0] + two[1];
}

/// The sum of `term(at)` for each place below `count`.
template <class Term>
float reduce(size_t count, Term term) {
  simd::Vector<reduction_lanes> lanes{};
  size_t at = 0;
  for (; at + reduction_lanes <= count; at += reduction_lanes) {
    simd::Vector<reduction_lanes> terms{};
    for (size_t lane = 0; lane < reduction_lanes; ++lane) terms[lane] = term(at + lane);
    lanes += terms;
  }
  float sum = add_lanes(lanes);
  for (; at < count; ++at) sum += term(at);
  return sum;
}

/// `vectors` have runs of Run lanes. This adds each run's halves, and so halves their number, until
/// the first has one lane for each. The order is that of add_lanes().
template <size_t Run, size_t... Lanes>
void fold(simd::Vector<reduction_lanes>* vectors, std::index_sequence<Lanes...> lanes) {
  constexpr size_t half = Run / 2;
#pragma GCC unroll 8
  for (size_t at = 0; at < half; ++at) {
    vectors[at] = __builtin_shufflevector(vectors[2 * at], vectors[2 * at + 1],
                                          (Lanes / half * Run + Lanes % half)...) +
                  __builtin_shufflevector(vectors[2 * at], vectors[2 * at + 1],
                                          (Lanes / half * Run + Lanes % half + half)...);
  }
  if constexpr (half > 1) fold<half>(vectors, lanes);
}

/// For each of the rows, its dot products with Count others, which lie `stride` apart.
template <size_t Rows, size_t Count>
std::array<float, Rows * Count> dots(std::array<const float*, Rows> rows, const float* others,
                                     size_t stride, size_t width) {
  using Floats = simd::Vector<reduction_lanes>;
  std::array<float, Rows * Count> products{};
  if (width < reduction_lanes) {
    for (size_t pair = 0; pair < products.size(); ++pair) {
      for (size_t at = 0; at < width; ++at)
        products[pair] += rows[pair / Count][at] * others[pair % Count * stride + at];
    }
    return products;
  }
  Floats sums[Rows * Count] = {};
  const auto add_products = [&](size_t at, const float* factors) {
    Floats own[Rows];
#pragma GCC unroll 4
    for (size_t row = 0; row < Rows; ++row) {
      Floats values;
      std::memcpy(&values, rows[row] + at, sizeof values);
      own[row] = values;
      if (factors == nullptr) continue;
      std::memcpy(&values, factors, sizeof values);
      own[row] *= values;
    }
#pragma GCC unroll 4
    for (size_t number = 0; number < Count; ++number) {
      Floats other;
      std::memcpy(&other, others + number * stride + at, sizeof other);
#pragma GCC unroll 4
      for (size_t row = 0; row < Rows; ++row) sums[row * Count + number] += own[row] * other;
    }
  };
  for (size_t at = 0; at + reduction_lanes <= width; at += reduction_lanes)
    add_products(at, nullptr);
  if (const size_t rest = width % reduction_lanes; rest > 0) {
    // The last vector overlaps the one before, whose lanes are left out.
    static constexpr float zeros_and_ones[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                               1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    add_products(width - reduction_lanes, zeros_and_ones + rest);
  }
  if constexpr (Rows * Count == reduction_lanes) {
    fold<reduction_lanes>(sums, std::make_index_sequence<reduction_lanes>());
    const Floats all = sums[0];
    std::memcpy(products.data(), &all, sizeof all);
  } else {
#pragma GCC unroll 4
    for (size_t pair = 0; pair < products.size(); ++pair) products[pair] = add_lanes(sums[pair]);
  }
  return products;
}

inline float dot(const float* one, const float* other, size_t width) {
  return dots<1, 1>({one}, other, 0, width)[0];
}

}  // namespace drover::kernels
