#pragma once

// RowKernels in the manner of items.hpp, for aggregations in which each edge has weights of its
// own. They are in fp32, and the CPU runs them too.

#include <cmath>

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

/// One attention head of one target, in rows that are laid out as attend() says. The target's edges
/// are followed by a self-loop, and each has a place among the softmax's weights.
struct Head {
  static constexpr float slope = 0.2F;

  DROVER_ANYWHERE Head(Extent extent, Edges edges, size_t head_width, uint32_t index)
      : heads(extent.width),
        width(head_width),
        target(index / extent.width),
        number(index % extent.width),
        count(edges.offsets[target + 1] - edges.offsets[target]),
        first_(edges.offsets[target]),
        sources_(edges.sources) {}

  /// `edge` runs from 0 to `count`; edge `count` is the self-loop.
  DROVER_ANYWHERE size_t source(size_t edge) const {
    return edge < count ? sources_[first_ + edge] : target;
  }
  DROVER_ANYWHERE size_t weight(size_t edge) const {
    return (first_ + target + edge) * heads + number;
  }
  DROVER_ANYWHERE size_t values(size_t row) const {
    return row * heads * (width + 2) + number * width;
  }
  DROVER_ANYWHERE size_t source_score(size_t row) const {
    return (row * (width + 2) + width) * heads + number;
  }
  DROVER_ANYWHERE size_t target_score() const { return source_score(target) + heads; }

  size_t heads;
  size_t width;
  size_t target;
  size_t number;
  size_t count;

 private:
  size_t first_;
  const int32_t* sources_;
};

/// The softmax over each target's edges, and the sum that it weights. The extent is the targets,
/// and the heads. `out` starts as zeros.
struct Attention {
  static constexpr int fp32_pack = 1;

  Extent extent;
  Edges edges;
  size_t width = 0;  ///< The width of one head.
  const float* rows = nullptr;
  float* weights = nullptr;
  float* out = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    const Head head(extent, edges, width, index);
    float highest = -INFINITY;
    for (size_t edge = 0; edge <= head.count; ++edge) {
      const float score = rows[head.source_score(head.source(edge))] + rows[head.target_score()];
      const float bent = weights[head.weight(edge)] = score > 0 ? score : Head::slope * score;
      highest = bent > highest ? bent : highest;
    }
    float total = 0;
    for (size_t edge = 0; edge <= head.count; ++edge) {
      total += weights[head.weight(edge)] = expf(weights[head.weight(edge)] - highest);
    }
    float* __restrict sum = out + index * width;
    for (size_t edge = 0; edge <= head.count; ++edge) {
      const float weight = weights[head.weight(edge)] /= total;
      const float* __restrict values = rows + head.values(head.source(edge));
      for (size_t at = 0; at < width; ++at) sum[at] += weight * values[at];
    }
  }
};

/// Adds the gradient of the rows.
struct AttentionBackward {
  static constexpr int fp32_pack = 1;

  Extent extent;
  Edges edges;
  size_t width = 0;
  const float* rows = nullptr;
  const float* weights = nullptr;
  const float* out = nullptr;
  const float* out_gradient = nullptr;
  float* gradient = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    const Head head(extent, edges, width, index);
    const float* __restrict of_sum = out_gradient + index * width;
    // The weighted mean of the weights' gradients, which the softmax takes from each of them.
    const float mean = dot(of_sum, out + index * width, width);
    float of_target = 0;
    for (size_t edge = 0; edge <= head.count; ++edge) {
      const size_t source = head.source(edge);
      const float weight = weights[head.weight(edge)];
      const float score = rows[head.source_score(source)] + rows[head.target_score()];
      const float of_score = weight * (dot(of_sum, rows + head.values(source), width) - mean) *
                             (score > 0 ? 1 : Head::slope);
      accumulate(gradient + head.source_score(source), of_score);
      of_target += of_score;
      float* __restrict of_values = gradient + head.values(source);
      for (size_t at = 0; at < width; ++at) accumulate(of_values + at, weight * of_sum[at]);
    }
    gradient[head.target_score()] = of_target;
  }
};

}  // namespace drover::train::items
