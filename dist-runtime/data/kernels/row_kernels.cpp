// Each kernel is written once, over the compiler's vector types, and inlined into one small
// function per instruction set.

#include "dist-runtime/data/kernels/row_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/simd.hpp"

namespace drover::data {
namespace {

template <size_t Lanes>
struct Vector {
  // NOLINTNEXTLINE(modernize-use-using): GCC ignores the attribute on an alias in a template.
  typedef float Type __attribute__((vector_size(Lanes * sizeof(float))));
};

/// How many edges ahead rows are requested from memory.
constexpr size_t lookahead = 12;

[[gnu::always_inline]] inline void prefetch_row(const float* row, size_t width) {
  prefetch(row, width * sizeof(float));
}

/// 1 / the sum of the row's absolute values, or 1 for a row of zeros.
float normalizer(const float* row, size_t width) {
  std::array<float, 16> sums{};
  size_t column = 0;
  for (; column + sums.size() <= width; column += sums.size()) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += std::abs(row[column + lane]);
  }
  float sum = 0;
  for (; column < width; ++column) sum += std::abs(row[column]);
  for (const float lane : sums) sum += lane;
  return sum == 0 ? 1 : 1 / sum;
}

/// Columns `column` to `width` of `out` get weight x row: added to what they hold, if Keep.
template <size_t Lanes, bool Keep>
void add_scaled(const float* row, float weight, size_t column, size_t width, float* out) {
  using Floats = typename Vector<Lanes>::Type;
  for (; column + Lanes <= width; column += Lanes) {
    Floats value;
    std::memcpy(&value, row + column, sizeof value);
    value *= weight;
    if constexpr (Keep) {
      Floats before;
      std::memcpy(&before, out + column, sizeof before);
      value += before;
    }
    std::memcpy(out + column, &value, sizeof value);
  }
  if constexpr (Lanes > 1) add_scaled<(Lanes > 4 ? 4 : 1), Keep>(row, weight, column, width, out);
}

/// One target's edges, whose rows are to be added up.
template <class SourceRow>
struct Terms {
  SourceRow row;
  size_t begin;
  size_t end;
  size_t last;  ///< The end of all targets' edges, up to which rows are requested ahead.
  float weight;
};

/// Columns `column` to `width` of `out` become the weighted sum of the terms. Count vectors at a
/// time stay in registers, which leaves the CPU's queues free for the loads.
template <size_t Lanes, size_t Count, class SourceRow>
void sum_terms(const Terms<SourceRow>& terms, size_t column, size_t width, float* out) {
  using Floats = typename Vector<Lanes>::Type;
  for (; column + Count * Lanes <= width; column += Count * Lanes) {
    Floats sums[Count] = {};
    for (size_t edge = terms.begin; edge < terms.end; ++edge) {
      if (edge + lookahead < terms.last) {
        prefetch_row(terms.row(edge + lookahead) + column, Count * Lanes);
      }
      const float* row = terms.row(edge) + column;
#pragma GCC unroll 12
      for (size_t at = 0; at < Count; ++at) {
        Floats value;
        std::memcpy(&value, row + at * Lanes, sizeof value);
        sums[at] += value * terms.weight;
      }
    }
#pragma GCC unroll 12
    for (size_t at = 0; at < Count; ++at) {
      const Floats sum = sums[at];
      std::memcpy(out + column + at * Lanes, &sum, sizeof sum);
    }
  }
  if (column == width) return;
  if constexpr (Count > 1) {
    sum_terms<Lanes, (Count > 3 ? Count / 2 : Count - 1)>(terms, column, width, out);
  } else if constexpr (Lanes > 1) {
    sum_terms<(Lanes > 4 ? 4 : 1), 3>(terms, column, width, out);
  }
}

template <size_t Lanes, class SourceRow>
void sum_edges(SourceRow row, Targets targets, size_t target, float weight, size_t width,
               float* out) {
  const Terms<SourceRow> terms{.row = row,
                               .begin = static_cast<size_t>(targets.offsets[target]),
                               .end = static_cast<size_t>(targets.offsets[target + 1]),
                               .last = static_cast<size_t>(targets.offsets[targets.end]),
                               .weight = weight};
  sum_terms<Lanes, (Lanes > 8 ? 6 : 12)>(terms, 0, width, out);
}

template <size_t Lanes, class TargetRow, class SourceRow>
void aggregate(TargetRow target_row, SourceRow source_row, bool normalize, Targets targets,
               size_t width, float* out) {
  for (size_t target = targets.begin; target < targets.end; ++target) {
    if (target + 2 < targets.end) prefetch_row(target_row(target + 2), width);
    float* self = out + target * 2 * width;
    float* mean = self + width;
    const float* own = target_row(target);
    add_scaled<Lanes, false>(own, normalize ? normalizer(own, width) : 1, 0, width, self);
    const int32_t begin = targets.offsets[target];
    const int32_t end = targets.offsets[target + 1];
    const float share = 1.0F / static_cast<float>(std::max(end - begin, 1));
    if (!normalize) {
      sum_edges<Lanes>(source_row, targets, target, share, width, mean);
      continue;
    }
    std::fill_n(mean, width, 0.0F);
    for (size_t edge = begin; std::cmp_less(edge, end); ++edge) {
      if (std::cmp_less(edge + lookahead, targets.offsets[targets.end])) {
        prefetch_row(source_row(edge + lookahead), width);
      }
      const float* row = source_row(edge);
      add_scaled<Lanes, true>(row, share * normalizer(row, width), 0, width, mean);
    }
  }
}

template <size_t Lanes>
struct Loops {
  static void self_and_mean_scattered(ScatteredRows rows, Targets targets, size_t width,
                                      float* out) {
    aggregate<Lanes>([&](size_t target) { return rows.targets[target]; },
                     [&](size_t edge) { return rows.sources[edge]; }, rows.normalize, targets,
                     width, out);
  }

  static void self_and_mean(IndexedRows rows, Targets targets, size_t width, float* out) {
    aggregate<Lanes>([&](size_t target) { return rows.matrix + target * width; },
                     [&](size_t edge) { return rows.matrix + rows.sources[edge] * width; }, false,
                     targets, width, out);
  }

  static void self_and_mean_backward(const float* out_gradient, const int32_t* sources,
                                     Targets targets, size_t width, size_t first, size_t last,
                                     std::span<float> matrix_gradient) {
    // A row's first share is written and not added, which saves a pass that zeroes them all.
    std::vector<uint8_t> begun(matrix_gradient.size() / width);
    const auto give = [&](const float* from, float share, size_t row) {
      float* to = matrix_gradient.data() + row * width;
      if (std::exchange(begun[row], 1) != 0)
        return add_scaled<Lanes, true>(from, share, first, last, to);
      add_scaled<Lanes, false>(from, share, first, last, to);
    };
    for (size_t target = targets.begin; target < targets.end; ++target) {
      const float* self = out_gradient + target * 2 * width;
      give(self, 1, target);
      const int32_t begin = targets.offsets[target];
      const int32_t end = targets.offsets[target + 1];
      const float share = 1.0F / static_cast<float>(std::max(end - begin, 1));
      for (int32_t edge = begin; edge < end; ++edge) give(self + width, share, sources[edge]);
    }
    for (size_t row = 0; row < begun.size(); ++row) {
      if (begun[row] == 0) std::fill_n(&matrix_gradient[row * width + first], last - first, 0.0F);
    }
  }

  static void sum_rows(const float* const* rows, Targets targets, size_t width, float* out) {
    for (size_t target = targets.begin; target < targets.end; ++target) {
      sum_edges<Lanes>([&](size_t edge) { return rows[edge]; }, targets, target, 1, width,
                       out + target * width);
    }
  }

  static void copy_rows(std::span<const float* const> rows, bool normalize, size_t width,
                        float* out) {
    for (size_t at = 0; at < rows.size(); ++at) {
      if (at + lookahead < rows.size()) prefetch_row(rows[at + lookahead], width);
      const float weight = normalize ? normalizer(rows[at], width) : 1.0F;
      add_scaled<Lanes, false>(rows[at], weight, 0, width, out + at * width);
    }
  }
};

template <class Set>
constexpr RowKernels compile_for() {
  using L = Loops<Set::lanes>;
  return {.instruction_set = Set::name,
          .self_and_mean_scattered = Set::template run<L::self_and_mean_scattered>,
          .self_and_mean = Set::template run<L::self_and_mean>,
          .self_and_mean_backward = Set::template run<L::self_and_mean_backward>,
          .sum_rows = Set::template run<L::sum_rows>,
          .copy_rows = Set::template run<L::copy_rows>};
}

}  // namespace

std::vector<RowKernels> supported_row_kernels() {
  return simd::for_supported_sets<RowKernels>(
      []<simd::Fp32Set Set>(Set) { return compile_for<Set>(); });
}

const RowKernels& row_kernels() {
  static const RowKernels fastest = supported_row_kernels().front();
  return fastest;
}

}  // namespace drover::data
