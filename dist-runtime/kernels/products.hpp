#pragma once

// A layer's matrix products, written once for any instruction set.
//
// A factor is made of 32-bit words: one float, or two bf16 that the CPU multiplies pairwise and
// adds. Of a sum's N terms, word i then has the terms i and i + N/2.

#include <algorithm>
#include <bit>

#include "dist-runtime/kernels/dense.hpp"
#include "dist-runtime/kernels/tiles.hpp"

namespace drover::kernels::tiles {

template <class Set>
class SparseGradient;
template <class Set>
class SparseMultiplier;

using Word = float;

/// Rounds to the nearest bf16, which is returned in the upper 16 bits.
inline uint32_t rounded(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
}

/// Packs pairs of floats into words of two bf16. `second` may be null, for zeros.
inline void pair_up(const float* first, const float* second, size_t stride, size_t count,
                    Word* out) {
  for (size_t at = 0; at < count; ++at) {
    const uint32_t high = second != nullptr ? rounded(second[at * stride]) : 0;
    out[at] = std::bit_cast<Word>(high | rounded(first[at * stride]) >> 16);
  }
}

/// `Set` has the Vector type, add_product(), how many vectors make a panel, whether words are bf16,
/// and whether it skips zeros, for which it also has nonzero().
template <class Set>
struct Products {
  using Vector = typename Set::Vector;
  static constexpr size_t lanes = sizeof(Vector) / sizeof(float);
  static constexpr size_t panel = Set::panel_vectors * lanes;
  static constexpr size_t terms = Set::bf16 ? 2 : 1;

  static size_t padded(size_t columns) { return divide_up(columns, lanes) * lanes; }

  /// One row of words of a factor that is summed over its rows.
  static void pack_row(Matrix from, size_t word, size_t column, size_t count, Word* out) {
    const float* first = from.data + word * from.row_stride + column * from.column_stride;
    const size_t half = divide_up(from.rows, 2);
    const float* second = word + half < from.rows ? first + half * from.row_stride : nullptr;
    if (Set::bf16 && from.column_stride == 1) return pair_up(first, second, 1, count, out);
    if (Set::bf16) return pair_up(first, second, from.column_stride, count, out);
    if (from.column_stride == 1) {
      for (size_t at = 0; at < count; ++at) out[at] = first[at];
    } else {
      for (size_t at = 0; at < count; ++at) out[at] = first[at * from.column_stride];
    }
  }

  /// A right factor, as panels of a few vectors' width that are each read from start to end.
  static void pack_right(Matrix right, Word* out) {
    const size_t depth = divide_up(right.rows, terms);
    for (size_t word = 0; word < depth; ++word) {
      for (size_t column = 0; column < right.columns; column += panel) {
        const size_t count = std::min(panel, right.columns - column);
        pack_row(right, word, column, count, out + column * depth + word * padded(count));
      }
    }
  }

  /// The sums of Rows x Vectors stay in registers.
  template <size_t Rows, size_t Vectors>
  static void tile(Matrix left, const Word* right, bool add, float* out, size_t out_stride) {
    Vector sums[Rows][Vectors];
#pragma GCC unroll 16
    for (size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (size_t at = 0; at < Vectors; ++at) {
        sums[row][at] = add ? reinterpret_cast<Vector*>(out + row * out_stride)[at] : Vector{};
      }
    }
    const Word* factors = left.data;
    const auto* line = reinterpret_cast<const Vector*>(right);
    for (size_t step = 0; step < left.columns;
         ++step, factors += left.column_stride, line += Vectors) {
#pragma GCC unroll 16
      for (size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
        for (size_t at = 0; at < Vectors; ++at) {
          Set::add_product(sums[row][at], factors[row * left.row_stride], line[at]);
        }
      }
    }
#pragma GCC unroll 16
    for (size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
      for (size_t at = 0; at < Vectors; ++at) {
        reinterpret_cast<Vector*>(out + row * out_stride)[at] = sums[row][at];
      }
    }
  }

  template <size_t Vectors>
  static void multiply_panel(Matrix left, const Word* right, size_t vectors, bool add, float* out,
                             size_t out_stride, Lookahead& ahead) {
    if constexpr (Vectors > 1) {
      if (vectors < Vectors)
        return multiply_panel<Vectors - 1>(left, right, vectors, add, out, out_stride, ahead);
    }
    constexpr size_t height = Vectors > 2 || Set::panel_vectors == Vectors ? 6 : 8;
    const float share = height * Vectors * lanes / static_cast<float>(left.rows * out_stride);
    for (; left.rows >= height; left.rows -= height) {
      ahead.advance(share);
      tile<height, Vectors>(left, right, add, out, out_stride);
      left.data += height * left.row_stride;
      out += height * out_stride;
    }
    for (; left.rows > 0; --left.rows, left.data += left.row_stride, out += out_stride) {
      tile<1, Vectors>(left, right, add, out, out_stride);
    }
  }

  /// `left` is in words. `out` is aligned, and its rows are padded.
  static void multiply(Matrix left, const Word* right, size_t columns, bool add, float* out,
                       Lookahead ahead) {
    for (size_t column = 0; column < columns; column += panel) {
      multiply_panel<Set::panel_vectors>(left, right + column * left.columns,
                                         divide_up(columns - column, lanes), add, out + column,
                                         padded(columns), ahead);
    }
  }

  /// Multiplies chunks of rows by one small matrix.
  class Multiplier {
   public:
    explicit Multiplier(Matrix right)
        : depth_(divide_up(right.rows, terms)),
          columns_(right.columns),
          right_(depth_ * padded(columns_)),
          left_(Set::bf16 ? chunk_words * terms * depth_ : 0),
          out_(chunk_words * terms * padded(columns_)) {
      pack_right(right, right_.data());
    }

    /// With `begun`, which is laid out as the result, the product is added to that.
    Matrix operator()(Matrix left, const Lookahead& ahead, float* begun = nullptr) {
      if constexpr (Set::bf16) {
        for (size_t row = 0; row < left.rows; ++row) {
          const float* from = left.data + row * left.row_stride;
          Word* to = left_.data() + row * depth_;
          const size_t pairs = left.columns / 2;
          pair_up(from, from + depth_, 1, pairs, to);
          pair_up(from + pairs, nullptr, 1, depth_ - pairs, to + pairs);
        }
        left = {left_.data(), left.rows, depth_, depth_};
      }
      float* out = begun != nullptr ? begun : out_.data();
      multiply(left, right_.data(), columns_, begun != nullptr, out, ahead);
      return {out, left.rows, columns_, padded(columns_)};
    }

   private:
    size_t depth_;
    size_t columns_;
    Scratch right_;
    Scratch left_;
    Scratch out_;
  };

  static Matrix chunk_of(const DenseLayer& layer, size_t first, size_t end) {
    return {layer.rows + first * layer.row_stride, std::min(chunk_words * terms, end - first),
            layer.inputs, layer.row_stride};
  }

  static void copy(Matrix from, float* out) {
    for (size_t row = 0; row < from.rows; ++row) {
      std::copy_n(from.data + row * from.row_stride, from.columns, out + row * from.columns);
    }
  }

  template <class ByWeights>
  static void forward_with(ByWeights by_weights, DenseLayer layer, const float* bias, size_t begin,
                           size_t end, float* out) {
    const size_t width = layer.outputs;
    const Dropout dropout = layer.dropout;
    for (size_t first = begin; first < end; first += chunk_words * terms) {
      const Matrix rows = chunk_of(layer, first, end);
      const Matrix next = chunk_of(layer, first + rows.rows, end);
      Lookahead ahead;
      ahead.add(next.data, next.rows * layer.row_stride);
      ahead.add(out + first * width, rows.rows * width);
      const Matrix sums = by_weights(rows, ahead);
      for (size_t row = 0; row < sums.rows; ++row) {
        const float* __restrict from = sums.data + row * sums.row_stride;
        float* __restrict to = out + (first + row) * width;
        const auto element = static_cast<uint32_t>((first + row) * width);
        if (!layer.activated) {
          for (size_t at = 0; at < width; ++at) to[at] = from[at] + bias[at];
          continue;
        }
        for (size_t at = 0; at < width; ++at) {
          to[at] = dropout.activate(from[at] + bias[at], element + static_cast<uint32_t>(at));
        }
      }
    }
  }

  static void forward(DenseLayer layer, const float* bias, size_t begin, size_t end, float* out) {
    const size_t width = layer.outputs;
    if constexpr (Set::skips_zeros) {
      // A node's own row comes first, and is sparser than its neighbours' mean. Terms are added in
      // the same order either way, so the choice changes no bit.
      const size_t sparse =
          width < 64 ? 0 : SparseMultiplier<Set>::sparse_columns(chunk_of(layer, begin, end));
      if (sparse > 0) {
        SparseMultiplier<Set> head({layer.weights, sparse, width, width});
        Multiplier tail({layer.weights + sparse * width, layer.inputs - sparse, width, width});
        const auto by_both = [&](Matrix rows, const Lookahead& ahead) {
          head({rows.data, rows.rows, sparse, rows.row_stride}, {});
          return tail({rows.data + sparse, rows.rows, rows.columns - sparse, rows.row_stride},
                      ahead, head.sums());
        };
        return forward_with(by_both, layer, bias, begin, end, out);
      }
    }
    forward_with(Multiplier({layer.weights, layer.inputs, width, width}), layer, bias, begin, end,
                 out);
  }

  /// The gradient before the activation, which is also added to that of the bias.
  static void unmask(const DenseLayer& layer, const DenseGradients& gradients, size_t first,
                     size_t rows, float* out, size_t stride) {
    const size_t width = layer.outputs;
    const float scale = layer.dropout.scale;
    float* __restrict of_bias = gradients.of_bias;
    for (size_t row = 0; row < rows; ++row) {
      const float* __restrict from = gradients.of_out + (first + row) * width;
      const float* __restrict mask = gradients.out + (first + row) * width;
      float* __restrict to = out + row * stride;
      if (layer.activated) {
        for (size_t at = 0; at < width; ++at)
          of_bias[at] += to[at] = from[at] * (mask[at] > 0 ? scale : 0.0F);
      } else {
        for (size_t at = 0; at < width; ++at) of_bias[at] += to[at] = from[at];
      }
    }
  }

  /// The gradient of the weights, as one more matrix product.
  class DenseGradient {
   public:
    static constexpr size_t chunk_rows = chunk_words * terms;

    DenseGradient(size_t inputs, size_t outputs)
        : inputs_(inputs),
          outputs_(outputs),
          right_(chunk_words * padded(outputs)),
          left_(Set::bf16 ? chunk_words * inputs : 0),
          sums_(inputs * padded(outputs)) {}

    void add(Matrix rows, Matrix gradient, const Lookahead& ahead) {
      pack_right(gradient, right_.data());
      if constexpr (Set::bf16) {
        const size_t depth = divide_up(rows.rows, terms);
        for (size_t word = 0; word < depth; ++word) {
          pack_row(rows, word, 0, inputs_, left_.data() + word * inputs_);
        }
        rows = {left_.data(), depth, inputs_, inputs_};
      }
      multiply(rows.transposed(), right_.data(), outputs_, true, sums_.data(), ahead);
    }

    void write(float* out) { copy({sums_.data(), inputs_, outputs_, padded(outputs_)}, out); }

   private:
    size_t inputs_;
    size_t outputs_;
    Scratch right_;
    Scratch left_;
    Scratch sums_;
  };

  template <class Gradient, class ByWeights>
  static void backward_with(DenseLayer layer, DenseGradients gradients, size_t begin, size_t end) {
    constexpr size_t height = Gradient::chunk_rows;
    const size_t width = layer.outputs;
    // An odd number of cache lines, so that a column does not crowd into a few of the cache's sets.
    const size_t stride = (divide_up(width, 16) | 1) * 16;
    const Matrix weights{layer.weights, gradients.of_rows != nullptr ? layer.inputs : 0, width,
                         width};
    ByWeights by_weights(weights.transposed());
    Scratch unmasked(height * stride);
    Gradient of_weights(layer.inputs, width);
    std::fill_n(gradients.of_bias, width, 0.0F);
    for (size_t first = begin; first < end; first += height) {
      const Matrix rows = chunk_of(layer, first, std::min(end, first + height));
      unmask(layer, gradients, first, rows.rows, unmasked.data(), stride);
      const Matrix gradient{unmasked.data(), rows.rows, width, stride};
      if (gradients.of_rows != nullptr) {
        Lookahead result;
        result.add(gradients.of_rows + first * layer.inputs, rows.rows * layer.inputs);
        copy(by_weights(gradient, result), gradients.of_rows + first * layer.inputs);
      }
      const size_t after = first + rows.rows;
      const size_t next = std::min(height, end - after);
      Lookahead ahead;
      ahead.add(layer.rows + after * layer.row_stride, next * layer.row_stride);
      ahead.add(gradients.of_out + after * width, next * width);
      if (layer.activated) ahead.add(gradients.out + after * width, next * width);
      of_weights.add(rows, gradient, ahead);
    }
    of_weights.write(gradients.of_weights);
  }

  static void backward(DenseLayer layer, DenseGradients gradients, size_t begin, size_t end) {
    if constexpr (Set::skips_zeros) {
      if (layer.activated)
        return backward_with<SparseGradient<Set>, SparseMultiplier<Set>>(layer, gradients, begin,
                                                                         end);
    }
    backward_with<DenseGradient, Multiplier>(layer, gradients, begin, end);
  }
};

}  // namespace drover::kernels::tiles
