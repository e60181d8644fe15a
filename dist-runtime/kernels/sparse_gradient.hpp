#pragma once

#include <bit>
#include <cstdint>

#include "dist-runtime/kernels/tiles.hpp"

namespace drover::tiles {

/// The gradient of a layer's weights, behind ReLU and dropout. Those leave about a quarter of the
/// output's gradient, so for each output this visits only the rows in which it is not zero. Each
/// product then needs a load of its own, from a panel of the rows that stays in the first cache.
template <class Set>
class SparseGradient {
 public:
  /// Fewer than a mask's bits, and a multiple of the dense tiles' height.
  static constexpr size_t chunk_rows = 60;

  SparseGradient(size_t inputs, size_t outputs)
      : inputs_(inputs),
        vectors_(divide_up(inputs, lanes)),
        masks_(outputs),
        panel_(chunk_rows * most_vectors * lanes),
        sums_(outputs * vectors_ * lanes) {}

  void add(Matrix rows, Matrix gradient, Lookahead ahead) {
    std::ranges::fill(masks_, 0);
    for (size_t row = 0; row < gradient.rows; ++row) {
      const float* __restrict values = gradient.data + row * gradient.row_stride;
      uint64_t* __restrict masks = masks_.data();
      for (size_t at = 0; at < gradient.columns; ++at) {
        masks[at] |= static_cast<uint64_t>(values[at] != 0) << row;
      }
    }
    for (size_t first = 0, count = 0; first < vectors_; first += count) {
      count = panel_vectors(first);
      add_panel<most_vectors>(rows, gradient, first, count, ahead);
    }
  }

  /// As inputs x outputs.
  void write(float* out) {
    const size_t outputs = masks_.size();
    for (size_t first = 0, count = 0; first < vectors_; first += count) {
      count = panel_vectors(first);
      const float* sums = sums_.data() + first * lanes * outputs;
      for (size_t input = first * lanes; input < std::min((first + count) * lanes, inputs_);
           ++input) {
        for (size_t output = 0; output < outputs; ++output) {
          out[input * outputs + output] = sums[output * count * lanes + input - first * lanes];
        }
      }
    }
  }

 private:
  using Vector = typename Set::Vector;
  static constexpr size_t lanes = sizeof(Vector) / sizeof(float);
  static constexpr size_t most_vectors = 13;  ///< Their sums stay in registers.

  /// Of the panel that begins at vector `first`. All are about as wide.
  size_t panel_vectors(size_t first) const {
    return divide_up(vectors_ - first, divide_up(vectors_ - first, most_vectors));
  }

  template <size_t Count>
  void add_panel(Matrix rows, Matrix gradient, size_t first, size_t count, Lookahead& ahead) {
    if constexpr (Count > 1) {
      if (count < Count) return add_panel<Count - 1>(rows, gradient, first, count, ahead);
    }
    // What lies past the last input is summed too, and never written out.
    const size_t columns = std::min(Count * lanes, inputs_ - first * lanes);
    for (size_t row = 0; row < rows.rows; ++row) {
      const float* __restrict from = rows.data + row * rows.row_stride + first * lanes;
      float* __restrict to = panel_.data() + row * Count * lanes;
      for (size_t at = 0; at < columns; ++at) to[at] = from[at];
    }

    const auto* panel = reinterpret_cast<const Vector*>(panel_.data());
    const size_t outputs = masks_.size();
    const float share = 2.0F * Count / static_cast<float>(vectors_ * outputs);
    auto* kept = reinterpret_cast<Vector*>(sums_.data()) + first * outputs;
    for (size_t output = 0; output < outputs; ++output, kept += Count) {
      if (output % 2 == 0) ahead.advance(share);
      Vector sums[Count];
#pragma GCC unroll 16
      for (size_t at = 0; at < Count; ++at) sums[at] = kept[at];
      for (uint64_t mask = masks_[output]; mask != 0; mask &= mask - 1) {
        const auto row = static_cast<size_t>(std::countr_zero(mask));
        const float factor = gradient.data[row * gradient.row_stride + output];
#pragma GCC unroll 16
        for (size_t at = 0; at < Count; ++at)
          Set::add_product(sums[at], factor, panel[row * Count + at]);
      }
#pragma GCC unroll 16
      for (size_t at = 0; at < Count; ++at) kept[at] = sums[at];
    }
  }

  size_t inputs_;
  size_t vectors_;
  std::vector<uint64_t> masks_;  ///< By output: the chunk's rows in which its gradient is not zero.
  Scratch panel_;
  Scratch sums_;  ///< By panel, by output, and by input.
};

}  // namespace drover::tiles
