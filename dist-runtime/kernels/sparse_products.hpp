#pragma once

// Products with a factor that has been through ReLU and dropout, or their gradient. Those leave
// about a quarter of it, so these visit only what is not zero. Each product then needs a load of
// its own, from a panel of the other matrix that stays in the first cache.

#include <bit>
#include <cstdint>

#include "dist-runtime/kernels/tiles.hpp"

namespace drover::kernels::tiles {

/// A panel's lines are at most this many vectors, whose sums stay in registers.
inline constexpr size_t most_vectors = 13;

/// The next panel's width in vectors, when `left` vectors remain. All panels are about as wide.
constexpr size_t panel_vectors(size_t left) {
  return divide_up(left, divide_up(left, most_vectors));
}

/// Adds to `kept` each line of the panel that the mask marks, times its factor.
template <class Set, size_t Count>
void add_marked(typename Set::Vector* kept, uint64_t mask, const float* factors,
                size_t factor_stride, const typename Set::Vector* panel) {
  typename Set::Vector sums[Count];
#pragma GCC unroll 16
  for (size_t at = 0; at < Count; ++at) sums[at] = kept[at];
  for (; mask != 0; mask &= mask - 1) {
    const auto line = static_cast<size_t>(std::countr_zero(mask));
    const float factor = factors[line * factor_stride];
#pragma GCC unroll 16
    for (size_t at = 0; at < Count; ++at)
      Set::add_product(sums[at], factor, panel[line * Count + at]);
  }
#pragma GCC unroll 16
  for (size_t at = 0; at < Count; ++at) kept[at] = sums[at];
}

/// The gradient of the weights.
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
      count = panel_vectors(vectors_ - first);
      add_panel<most_vectors>(rows, gradient, first, count, ahead);
    }
  }

  /// Writes the gradient as an inputs x outputs matrix.
  void write(float* out) {
    const size_t outputs = masks_.size();
    for (size_t first = 0, count = 0; first < vectors_; first += count) {
      count = panel_vectors(vectors_ - first);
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
      std::copy_n(from, columns, to);
    }

    const auto* panel = reinterpret_cast<const Vector*>(panel_.data());
    const size_t outputs = masks_.size();
    const float share = 2.0F * Count / static_cast<float>(vectors_ * outputs);
    auto* kept = reinterpret_cast<Vector*>(sums_.data()) + first * outputs;
    for (size_t output = 0; output < outputs; ++output, kept += Count) {
      if (output % 2 == 0) ahead.advance(share);
      add_marked<Set, Count>(kept, masks_[output], gradient.data + output, gradient.row_stride,
                             panel);
    }
  }

  size_t inputs_;
  size_t vectors_;
  std::vector<uint64_t> masks_;  ///< By output: the chunk's rows in which its gradient is not zero.
  Scratch panel_;
  Scratch sums_;  ///< By panel, by output, and by input.
};

/// Multiplies chunks of sparse rows by one small matrix. It reads the rows in whole vectors.
template <class Set>
class SparseMultiplier {
 public:
  /// How many leading columns are sparse enough to gain from a sparse product.
  static size_t sparse_columns(Matrix rows) {
    size_t columns = 0;
    for (; columns + mask_bits <= rows.columns; columns += mask_bits) {
      size_t kept = 0;
      for (size_t row = 0; row < rows.rows; ++row) {
        kept += std::popcount(mask_of(rows.data + row * rows.row_stride + columns, mask_bits));
      }
      if (5 * kept >= 2 * rows.rows * mask_bits) break;
    }
    return columns;
  }

  explicit SparseMultiplier(Matrix right)
      : depth_(right.rows),
        columns_(right.columns),
        vectors_(divide_up(columns_, lanes)),
        right_(depth_ * vectors_ * lanes),
        out_(chunk_rows * vectors_ * lanes),
        masks_(divide_up(depth_, mask_bits) * chunk_rows) {
    for (size_t first = 0, count = 0; first < vectors_; first += count) {
      count = panel_vectors(vectors_ - first);
      const size_t columns = std::min(count * lanes, columns_ - first * lanes);
      for (size_t line = 0; line < depth_; ++line) {
        float* to = right_.data() + (first * depth_ + line * count) * lanes;
        for (size_t at = 0; at < columns; ++at) {
          to[at] = right.data[line * right.row_stride + (first * lanes + at) * right.column_stride];
        }
      }
    }
  }

  Matrix operator()(Matrix left, Lookahead ahead) {
    for (size_t begin = 0; begin < depth_; begin += mask_bits) {
      const size_t count = std::min(mask_bits, depth_ - begin);
      for (size_t row = 0; row < left.rows; ++row) {
        masks_[begin / mask_bits * chunk_rows + row] =
            mask_of(left.data + row * left.row_stride + begin, count);
      }
    }
    std::fill_n(out_.data(), left.rows * vectors_ * lanes, 0.0F);
    for (size_t first = 0, count = 0; first < vectors_; first += count) {
      count = panel_vectors(vectors_ - first);
      multiply_panel<most_vectors>(left, first, count, ahead);
    }
    return {out_.data(), left.rows, columns_, vectors_ * lanes};
  }

  /// The result of the last product, so that more can be added to it.
  float* sums() { return out_.data(); }

 private:
  using Vector = typename Set::Vector;
  static constexpr size_t lanes = sizeof(Vector) / sizeof(float);
  static constexpr size_t chunk_rows = chunk_words;
  static constexpr size_t mask_bits = 64;

  static uint64_t mask_of(const float* values, size_t count) {
    uint64_t mask = 0;
    for (size_t at = 0; at < count; at += lanes) mask |= Set::nonzero(values + at) << at;
    return mask & ~uint64_t{0} >> (mask_bits - count);
  }

  template <size_t Count>
  void multiply_panel(Matrix left, size_t first, size_t count, Lookahead& ahead) {
    if constexpr (Count > 1) {
      if (count < Count) return multiply_panel<Count - 1>(left, first, count, ahead);
    }
    const auto* panel = reinterpret_cast<const Vector*>(right_.data()) + first * depth_;
    auto* out = reinterpret_cast<Vector*>(out_.data()) + first;
    const float share =
        Count / static_cast<float>(vectors_ * divide_up(depth_, mask_bits) * left.rows);
    for (size_t begin = 0; begin < depth_; begin += mask_bits) {
      for (size_t row = 0; row < left.rows; ++row) {
        ahead.advance(share);
        add_marked<Set, Count>(out + row * vectors_, masks_[begin / mask_bits * chunk_rows + row],
                               left.data + row * left.row_stride + begin, 1, panel + begin * Count);
      }
    }
  }

  size_t depth_;
  size_t columns_;
  size_t vectors_;
  Scratch right_;  ///< By panel, by line, and by column.
  Scratch out_;
  std::vector<uint64_t> masks_;  ///< By 64 lines, and by row: the factors that are not zero.
};

}  // namespace drover::kernels::tiles
