// Each kernel is written once, over the compiler's vector types, and inlined into one small
// function per instruction set.

#include "dist-runtime/kernels/row_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "base/half_floats.hpp"
#include "base/simd.hpp"
#include "dist-runtime/kernels/reductions.hpp"

namespace drover::kernels {
namespace {

using simd::Vector;

/// How many edges ahead rows are requested from memory.
constexpr size_t lookahead = 12;

template <size_t Lanes>
void widen_f16(const std::byte* from, Vector<Lanes>& out) {
  std::array<uint16_t, Lanes> halves{};
  std::memcpy(halves.data(), from, sizeof halves);
  for (size_t lane = 0; lane < Lanes; ++lane) out[lane] = from_half(halves[lane], ElementType::f16);
}

#ifdef __x86_64__
template <>
[[gnu::target("avx2,f16c")]] void widen_f16<8>(const std::byte* from, Vector<8>& out) {
  out = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

template <>
[[gnu::target("avx512f")]] void widen_f16<16>(const std::byte* from, Vector<16>& out) {
  out = _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}
#endif

template <ElementType Type, size_t Lanes>
void load(const std::byte* from, Vector<Lanes>& out) {
  if constexpr (Type == ElementType::f32) {
    std::memcpy(&out, from, sizeof out);
  } else if constexpr (Type == ElementType::f16) {
    widen_f16<Lanes>(from, out);
  } else {
    Vector<Lanes, uint16_t> halves;
    std::memcpy(&halves, from, sizeof halves);
    const auto words = __builtin_convertvector(halves, Vector<Lanes, uint32_t>) << 16;
    std::memcpy(&out, &words, sizeof out);
  }
}

/// A row that is no multiple of the vector ends with one that overlaps the one before.
template <ElementType Type, size_t Lanes>
void copy_row(const float* row, size_t width, float* out) {
  if constexpr (Lanes > 1) {
    if (width < Lanes) return copy_row<Type, 1>(row, width, out);
  }
  for (size_t column = 0; column < width; column += Lanes) {
    Vector<Lanes> values;
    load<Type, Lanes>(reinterpret_cast<const std::byte*>(row) +
                          std::min(column, width - Lanes) * element_size(Type),
                      values);
    std::memcpy(out + std::min(column, width - Lanes), &values, sizeof values);
  }
}

/// The edges of one sum, or of several that share them.
template <class SourceRow>
struct Terms {
  SourceRow row;
  size_t begin;
  size_t end;
  size_t last;  ///< The edge up to which rows are requested ahead.
  const float* weights;
  size_t weight_stride;
  size_t width;
};

/// Columns `first` to `end` of each of the sums stay in Count registers, which leaves the CPU's
/// queues free for the loads. The last of them ends at `end`, and so may overlap.
template <ElementType Type, size_t Lanes, size_t Outputs, size_t Count, class SourceRow>
void sum_panel(const Terms<SourceRow>& terms, size_t first, size_t end, float* out) {
  if constexpr (Count > 1) {
    if (end - first <= (Count - 1) * Lanes)
      return sum_panel<Type, Lanes, Outputs, Count - 1>(terms, first, end, out);
  }
  const auto from = [&](size_t edge, size_t column) {
    const std::byte* start =
        reinterpret_cast<const std::byte*>(terms.row(edge)) + column * element_size(Type);
    asm(""
        : "+r"(start));  // Or GCC keeps a register for each vector's offset, and runs out of them.
    return start;
  };
  constexpr size_t step = Lanes * element_size(Type);
  const auto to_last =
      (static_cast<ptrdiff_t>(end - first) - ptrdiff_t{Lanes}) * ptrdiff_t{element_size(Type)};
  Vector<Lanes> sums[Outputs][Count] = {};
  for (size_t edge = terms.begin; edge < terms.end; ++edge) {
    if (edge + lookahead < terms.last) {
      const std::byte* ahead = from(edge + lookahead, first);
#pragma GCC unroll 8
      for (size_t at = 0; at < Count * step; at += 64) __builtin_prefetch(ahead + at);
      __builtin_prefetch(ahead + to_last + step - 1);
    }
    const std::byte* row = from(edge, first);
    std::array<float, Outputs> weights{};
    std::memcpy(weights.data(), terms.weights + edge * terms.weight_stride, sizeof weights);
#pragma GCC unroll 8
    for (size_t at = 0; at < Count; ++at) {
      Vector<Lanes> values;
      load<Type, Lanes>(at + 1 < Count ? row + at * step : row + to_last, values);
#pragma GCC unroll 4
      for (size_t number = 0; number < Outputs; ++number)
        sums[number][at] += values * weights[number];
    }
  }
#pragma GCC unroll 4
  for (size_t number = 0; number < Outputs; ++number, out += terms.width) {
#pragma GCC unroll 8
    for (size_t at = 0; at < Count; ++at) {
      const Vector<Lanes> sum = sums[number][at];
      std::memcpy(out + (at + 1 < Count ? first + at * Lanes : end - Lanes), &sum, sizeof sum);
    }
  }
}

template <ElementType Type, size_t Lanes, size_t Outputs, class SourceRow>
void sum_terms(const Terms<SourceRow>& terms, float* out) {
  if constexpr (Lanes > 1) {
    if (terms.width < Lanes) return sum_terms<Type, (Lanes > 4 ? 4 : 1), Outputs>(terms, out);
  }
  constexpr size_t count = Outputs > 1 ? std::max<size_t>(Lanes / 4, 2) : Lanes > 4 ? 8 : 4;
  constexpr size_t panel = count * Lanes;
  for (size_t first = 0; first < terms.width; first += panel)
    sum_panel<Type, Lanes, Outputs, count>(terms, first, std::min(first + panel, terms.width), out);
}

/// With `Shares`, sums that share their edges are taken four at a time.
template <ElementType Type, size_t Lanes, bool Shares, class TargetRow, class SourceRow>
void sum_rows(TargetRow target_row, SourceRow source_row, const Sums& sums, Targets targets,
              size_t width, float* out) {
  const size_t last = targets.cached ? 0 : sums.first_edge(targets.end);
  for (size_t target = targets.begin; target < targets.end; ++target) {
    if (sums.with_own) {
      if (target + 2 < targets.end) prefetch(target_row(target + 2), width * element_size(Type));
      copy_row<Type, Lanes>(target_row(target), width, std::exchange(out, out + width));
    }
    for (size_t number = 0; number < sums.count; ++number, out += width) {
      const int32_t* edges =
          sums.offsets + (sums.share_edges ? target : target * sums.count + number);
      const float share =
          sums.means ? 1.0F / static_cast<float>(std::max(edges[1] - edges[0], 1)) : 1;
      Terms<SourceRow> terms{.row = source_row,
                             .begin = static_cast<size_t>(edges[0]),
                             .end = static_cast<size_t>(edges[1]),
                             .last = sums.share_edges && number > 0 ? 0 : last,
                             .weights = &share,
                             .weight_stride = 0,
                             .width = width};
      if (sums.weights != nullptr) {
        terms.weights = sums.weights + (sums.share_edges ? number : 0);
        terms.weight_stride = sums.share_edges ? sums.count : 1;
      }
      if constexpr (Shares) {
        if (sums.share_edges && number + 4 <= sums.count) {
          sum_terms<Type, Lanes, 4>(terms, out);
          number += 3;
          out += 3 * width;
          continue;
        }
      }
      sum_terms<Type, Lanes, 1>(terms, out);
    }
  }
}

template <class Body>
void with_type(ElementType type, Body body) {
  if (type == ElementType::f16) return body.template operator()<ElementType::f16>();
  if (type == ElementType::bf16) return body.template operator()<ElementType::bf16>();
  body.template operator()<ElementType::f32>();
}

template <size_t Lanes>
struct Loops {
  static void sum_scattered(ScatteredRows rows, Sums sums, Targets targets, size_t width,
                            float* out) {
    with_type(rows.type, [&]<ElementType Type> {
      sum_rows<Type, Lanes, false>([=](size_t target) { return rows.targets[target]; },
                                   [=](size_t edge) { return rows.sources[edge]; }, sums, targets,
                                   width, out);
    });
  }

  static void sum(IndexedRows rows, Sums sums, Targets targets, size_t width, float* out) {
    sum_rows<ElementType::f32, Lanes, true>(
        [=](size_t target) { return rows.matrix + target * width; },
        [=](size_t edge) { return rows.matrix + rows.sources[edge] * width; }, sums, targets, width,
        out);
  }

  static void copy(std::span<const float* const> rows, ElementType type, size_t width, float* out) {
    with_type(type, [&]<ElementType Type> {
      for (size_t at = 0; at < rows.size(); ++at) {
        if (at + lookahead < rows.size())
          prefetch(rows[at + lookahead], width * element_size(Type));
        copy_row<Type, Lanes>(rows[at], width, out + at * width);
      }
    });
  }
};

/// Takes a target's edges `Group` at a time, so that four products of each fill a vector. The last
/// group is filled up with its last edge.
template <size_t Lanes, size_t Group = Lanes / 4>
void dot_edges(IndexedRows rows, const int32_t* offsets, Targets targets, TargetRows left,
               size_t width, float* out) {
  const size_t last = targets.cached ? 0 : offsets[targets.end];
  for (size_t target = targets.begin; target < targets.end;
       ++target, left.first += left.target_stride) {
    const size_t end = offsets[target + 1];
    for (size_t first = offsets[target]; first < end; first += Group) {
      std::array<const float*, Group> group{};
      for (size_t at = 0; at < Group; ++at) {
        group[at] = rows.matrix + rows.sources[std::min(first + at, end - 1)] * width;
        if (first + at < end && first + at + lookahead < last)
          prefetch(rows.matrix + rows.sources[first + at + lookahead] * width,
                   width * sizeof(float));
      }
      const auto take = [&]<size_t Count>(size_t number) {
        const auto products = dots<Lanes, Group, Count>(
            group, left.first + number * left.row_stride, left.row_stride, width);
        for (size_t at = 0; at < Group && first + at < end; ++at)
          std::memcpy(out + (first + at) * left.count + number, &products[at * Count],
                      Count * sizeof(float));
      };
      size_t number = 0;
      for (; number + 4 <= left.count; number += 4) take.template operator()<4>(number);
      for (; number < left.count; ++number) take.template operator()<1>(number);
    }
  }
}

template <size_t Lanes>
void normalize(std::span<float> row) {
  const float sum = reduce<Lanes>(row.size(), [&](size_t at) { return std::abs(row[at]); });
  for (float& value : row) value *= sum == 0 ? 1 : 1 / sum;
}

void adam(float* row, std::span<const float> gradient, float step_size) {
  float* __restrict values = row;
  float* __restrict first = values + gradient.size();
  float* __restrict second = first + gradient.size();
  const float* __restrict given = gradient.data();
  for (size_t at = 0; at < gradient.size(); ++at) {
    first[at] += (given[at] - first[at]) * static_cast<float>(1 - adam_decays[0]);
    second[at] += (given[at] * given[at] - second[at]) * static_cast<float>(1 - adam_decays[1]);
    values[at] -= step_size * (first[at] / (std::sqrt(second[at]) + 1e-8F));
  }
}

template <class Set>
constexpr RowKernels compile_for() {
  using L = Loops<Set::lanes>;
  return {.instruction_set = Set::name,
          .sum_scattered = Set::template run<L::sum_scattered>,
          .sum = Set::template run<L::sum>,
          .dot_edges = Set::template run<dot_edges<Set::lanes>>,
          .copy = Set::template run<L::copy>,
          .normalize = Set::template run<normalize<Set::lanes>>,
          .adam = Set::template run<adam>};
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

}  // namespace drover::kernels
