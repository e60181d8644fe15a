#pragma once

// Sums along a row. They are taken in 16 lanes on every instruction set, so that they vectorise and
// have one order. A set whose vectors have fewer `Lanes` takes those 16 in parts, since the
// compiler would keep a wider vector in memory.

#include <array>
#include <cstring>
#include <utility>

#include "base/simd.hpp"

namespace drover::kernels {

inline constexpr size_t reduction_lanes = 16;

/// Adds the upper half of the lanes to the lower, until one is left.
template <size_t Lanes>
float add_lanes(const simd::Vector<Lanes>& lanes) {
  if constexpr (Lanes == 2) {
    return lanes[0] + lanes[1];
  } else {
    return [&]<size_t... Lower>(std::index_sequence<Lower...>) {
      const simd::Vector<Lanes / 2> halved =
          __builtin_shufflevector(lanes, lanes, Lower...) +
          __builtin_shufflevector(lanes, lanes, (Lower + Lanes / 2)...);
      return add_lanes<Lanes / 2>(halved);
    }(std::make_index_sequence<Lanes / 2>());
  }
}

/// Adds the parts of each of `Count` sums into the first part, in the order of add_lanes().
template <size_t Lanes, size_t Count>
void add_parts(simd::Vector<Lanes> (&parts)[reduction_lanes / Lanes][Count]) {
#pragma GCC unroll 2
  for (size_t half = reduction_lanes / Lanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 16
    for (size_t at = 0; at < half * Count; ++at)
      parts[at / Count][at % Count] += parts[at / Count + half][at % Count];
  }
}

/// The sum of `term(at)` for each place below `count`.
template <size_t Lanes, class Term>
float reduce(size_t count, Term term) {
  simd::Vector<Lanes> parts[reduction_lanes / Lanes][1] = {};
  size_t at = 0;
  for (; at + reduction_lanes <= count; at += reduction_lanes) {
#pragma GCC unroll 4
    for (size_t part = 0; part < reduction_lanes / Lanes; ++part) {
      simd::Vector<Lanes> terms{};
      for (size_t lane = 0; lane < Lanes; ++lane) terms[lane] = term(at + part * Lanes + lane);
      parts[part][0] += terms;
    }
  }
  add_parts<Lanes>(parts);
  float sum = add_lanes<Lanes>(parts[0][0]);
  for (; at < count; ++at) sum += term(at);
  return sum;
}

/// `vectors` have runs of Run lanes. This adds each run's halves, and so halves their number, until
/// the first has one lane for each. The order is that of add_lanes().
template <size_t Run, size_t... Lanes>
void fold(simd::Vector<sizeof...(Lanes)>* vectors, std::index_sequence<Lanes...> lanes) {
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
template <size_t Lanes, size_t Rows, size_t Count>
std::array<float, Rows * Count> dots(std::array<const float*, Rows> rows, const float* others,
                                     size_t stride, size_t width) {
  using Floats = simd::Vector<Lanes>;
  std::array<float, Rows * Count> products{};
  if (width < reduction_lanes) {
    for (size_t pair = 0; pair < products.size(); ++pair) {
      for (size_t at = 0; at < width; ++at)
        products[pair] += rows[pair / Count][at] * others[pair % Count * stride + at];
    }
    return products;
  }
  const auto add_products = [&](Floats* sums, size_t at, const float* factors) {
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
  Floats parts[reduction_lanes / Lanes][Rows * Count] = {};
#pragma GCC unroll 4
  for (size_t first = 0; first < reduction_lanes; first += Lanes) {
    Floats* const sums = parts[first / Lanes];
    for (size_t at = 0; at + reduction_lanes <= width; at += reduction_lanes)
      add_products(sums, at + first, nullptr);
    if (const size_t rest = width % reduction_lanes; rest > 0) {
      // The last 16 overlap those before, whose lanes are left out.
      static constexpr float zeros_and_ones[] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                                 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
      add_products(sums, width - reduction_lanes + first, zeros_and_ones + rest + first);
    }
  }
  add_parts<Lanes>(parts);
  if constexpr (Rows * Count == Lanes) {
    fold<Lanes>(parts[0], std::make_index_sequence<Lanes>());
    const Floats all = parts[0][0];
    std::memcpy(products.data(), &all, sizeof all);
  } else {
#pragma GCC unroll 4
    for (size_t pair = 0; pair < products.size(); ++pair)
      products[pair] = add_lanes<Lanes>(parts[0][pair]);
  }
  return products;
}

template <size_t Lanes>
float dot(const float* one, const float* other, size_t width) {
  return dots<Lanes, 1, 1>({one}, other, 0, width)[0];
}

}  // namespace drover::kernels
