#pragma once

// Graph attention, in the manner of items.hpp. The CPU does all of a target's head as one item,
// while its rows are in the cache. A GPU takes the scores in that way too, and the values in a
// second kernel, whose neighbouring items are neighbouring columns.

#include <cmath>

#include "dist-runtime/train/kernels/edge_items.hpp"

namespace drover::train::items {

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

/// What all of attention's kernels read. The extent is the targets, and the heads.
struct AttentionInputs {
  Extent extent;
  Edges edges;
  size_t width = 0;  ///< The width of one head.
  const float* rows = nullptr;
};

/// The softmax over each target's edges.
struct AttentionWeights : AttentionInputs {
  static constexpr int fp32_pack = 1;

  float* weights = nullptr;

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
    for (size_t edge = 0; edge <= head.count; ++edge) weights[head.weight(edge)] /= total;
  }
};

/// For the CPU: the softmax, and the sum that it weights. `out` starts as zeros.
struct Attention : AttentionWeights {
  float* out = nullptr;

  template <class T, int N>
  void item(uint32_t index) const {
    AttentionWeights::item<T, N>(index);
    const Head head(extent, edges, width, index);
    float* __restrict sum = out + index * width;
    for (size_t edge = 0; edge <= head.count; ++edge) {
      const float weight = weights[head.weight(edge)];
      const float* __restrict values = rows + head.values(head.source(edge));
      for (size_t at = 0; at < width; ++at) sum[at] += weight * values[at];
    }
  }
};

/// Adds the gradient of the scores.
struct AttentionScoresBackward : AttentionInputs {
  static constexpr int fp32_pack = 1;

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
      const float score = rows[head.source_score(source)] + rows[head.target_score()];
      const float of_score = weights[head.weight(edge)] *
                             (dot(of_sum, rows + head.values(source), width) - mean) *
                             (score > 0 ? 1 : Head::slope);
      accumulate(gradient + head.source_score(source), of_score);
      of_target += of_score;
    }
    gradient[head.target_score()] = of_target;
  }
};

/// For the CPU: adds the gradient of the scores and of the values.
struct AttentionBackward : AttentionScoresBackward {
  template <class T, int N>
  void item(uint32_t index) const {
    AttentionScoresBackward::item<T, N>(index);
    const Head head(extent, edges, width, index);
    const float* __restrict of_sum = out_gradient + index * width;
    for (size_t edge = 0; edge <= head.count; ++edge) {
      const float weight = weights[head.weight(edge)];
      float* __restrict of_values = gradient + head.values(head.source(edge));
      for (size_t at = 0; at < width; ++at) of_values[at] += weight * of_sum[at];
    }
  }
};

/// Items that are packs of one head's values for one target.
struct HeadColumns {
  static constexpr int fp32_pack = 4;

  HeadColumns(const AttentionInputs& all, const float* edge_weights)
      : extent{.rows = all.extent.rows * all.extent.width,
               .width = static_cast<uint32_t>(all.width)},
        inputs(all),
        weights(edge_weights) {}

  /// The floats from one source's row to the next.
  size_t stride() const { return inputs.extent.width * (inputs.width + 2); }

  Extent extent;
  AttentionInputs inputs;
  const float* weights;
};

/// Writes the weighted sums of the values.
struct AttentionSums : HeadColumns {
  float* out = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    using P = Pack<T, N>;
    const uint32_t packs = extent.width / N;
    const Head head(inputs.extent, inputs.edges, inputs.width, index / packs);
    Floats<N> sum;
    for (size_t edge = 0; edge <= head.count; ++edge) {
      const auto* values = reinterpret_cast<const P*>(inputs.rows + head.values(head.source(edge)));
      sum.add(values[index % packs], weights[head.weight(edge)]);
    }
    reinterpret_cast<P*>(out)[index] = sum.template packed<T>();
  }
};

/// Adds the gradient of the values.
struct AttentionValuesBackward : HeadColumns {
  const float* out_gradient = nullptr;
  float* gradient = nullptr;

  template <class T, int N>
  DROVER_ANYWHERE void item(uint32_t index) const {
    const uint32_t packs = extent.width / N;
    const Head head(inputs.extent, inputs.edges, inputs.width, index / packs);
    const auto of_sum = reinterpret_cast<const Pack<T, N>*>(out_gradient)[index];
    for (size_t edge = 0; edge <= head.count; ++edge) {
      Floats<N> share;
      share.add(of_sum, weights[head.weight(edge)]);
      accumulate(gradient + head.values(head.source(edge)) + size_t{index % packs} * N, share);
    }
  }
};

}  // namespace drover::train::items
