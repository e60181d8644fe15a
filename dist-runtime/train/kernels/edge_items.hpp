#pragma once

// Kernels in the manner of items.hpp, for aggregations in which each edge has weights of its
// own. They are in fp32.

#include "dist-runtime/train/kernels/items.hpp"

namespace drover::train::items {

/// Target t has the edges from offsets[t] up to offsets[t + 1].
struct Edges {
  const int32_t* offsets = nullptr;
  const int32_t* sources = nullptr;
};

/// A dot product in eight running sums, so that it vectorises and has a fixed order.
DROVER_ANYWHERE float dot(const float* __restrict one, const float* __restrict other,
                          size_t width) {
  constexpr size_t lanes = 8;
  Floats<lanes> sums;
  size_t at = 0;
  for (; at + lanes <= width; at += lanes) {
    for (size_t lane = 0; lane < lanes; ++lane)
      sums.values[lane] += one[at + lane] * other[at + lane];
  }
  float sum = 0;
  for (; at < width; ++at) sum += one[at] * other[at];
  for (const float lane : sums.values) sum += lane;
  return sum;
}

/// Computes `sums` weighted sums of each target's source rows. The extent is the targets by the
/// width of `rows`, and `out` is `sums` times as wide.
struct WeightedSums {
  static constexpr int fp32_pack = 4;

  Extent extent;
  Edges edges;
  uint32_t sums = 0;
  const float* rows = nullptr;
  const float* weights = nullptr;
  float* out = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    using P = Pack<T, N>;
    const uint32_t packs = extent.width / N;
    const size_t target = index / packs;
    const P* column = reinterpret_cast<const P*>(rows) + index % packs;
    for (uint32_t number = 0; number < sums; ++number) {
      Floats<N> sum;
      for (int64_t edge = edges.offsets[target]; edge < edges.offsets[target + 1]; ++edge) {
        sum.add(column[int64_t{edges.sources[edge]} * packs], weights[edge * sums + number]);
      }
      reinterpret_cast<P*>(out)[(target * sums + number) * packs + index % packs] =
          sum.template packed<T>();
    }
  }
};

/// Adds the gradient of the rows.
struct WeightedSumsBackward {
  static constexpr int fp32_pack = 4;

  Extent extent;
  Edges edges;
  uint32_t sums = 0;
  const float* out_gradient = nullptr;
  const float* weights = nullptr;
  float* gradient = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    const size_t packs = extent.width / N;
    const size_t target = index / packs;
    const auto* of_sums =
        reinterpret_cast<const Pack<T, N>*>(out_gradient) + target * sums * packs + index % packs;
    for (int64_t edge = edges.offsets[target]; edge < edges.offsets[target + 1]; ++edge) {
      Floats<N> share;
      for (uint32_t number = 0; number < sums; ++number) {
        share.add(of_sums[number * packs], weights[edge * sums + number]);
      }
      accumulate(gradient + (edges.sources[edge] * packs + index % packs) * N, share);
    }
  }
};

/// Writes the gradient of the weights. The extent is the targets, and the sums.
struct SumWeightsBackward {
  static constexpr int fp32_pack = 1;

  Extent extent;
  Edges edges;
  size_t width = 0;
  const float* out_gradient = nullptr;
  const float* rows = nullptr;
  float* gradient = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    const uint32_t target = index / extent.width;
    for (int64_t edge = edges.offsets[target]; edge < edges.offsets[target + 1]; ++edge) {
      gradient[edge * extent.width + index % extent.width] =
          dot(out_gradient + index * width, rows + edges.sources[edge] * width, width);
    }
  }
};

}  // namespace drover::train::items
