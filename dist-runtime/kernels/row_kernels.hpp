#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/element_type.hpp"

namespace drover::kernels {

/// Prefetches a row that will be read soon. Always inlined: GCC sees no effect in a function that
/// only prefetches, and drops the calls to it.
[[gnu::always_inline]] inline void prefetch(const void* row, size_t bytes) {
  const auto* start = static_cast<const char*>(row);
  const size_t head = bytes < 512 ? bytes : 512;  // The hardware follows a longer row by itself.
  for (size_t at = 0; at < head; at += 64) __builtin_prefetch(start + at);
  if (head > 0) __builtin_prefetch(start + head - 1);
}

/// Rows that lie anywhere: in a mapped part, or in a server's reply.
struct ScatteredRows {
  const float* const* targets = nullptr;  ///< One for each target, with Sums::with_own.
  const float* const* sources = nullptr;  ///< One for each edge.
  ElementType type = ElementType::f32;    ///< What the rows really hold; also f16 or bf16.
};

/// Rows of one matrix, whose first rows are the targets'.
struct IndexedRows {
  const float* matrix = nullptr;
  const int32_t* sources = nullptr;  ///< The row of each edge.
};

/// The sums of rows that each target gets, side by side. Sum s, counted over all targets, has the
/// edges from offsets[s] up to offsets[s + 1].
struct Sums {
  const int32_t* offsets = nullptr;
  size_t count = 1;  ///< For each target.
  /// One for each edge. Without them a sum is plain, or with `means` divided by its edges.
  const float* weights = nullptr;
  bool means = false;
  /// A target's sums all have the same edges, so `offsets` is by target, and `weights` has `count`
  /// for each edge.
  bool share_edges = false;
  bool with_own = false;  ///< The target's own row comes before its sums.

  /// How many rows' widths a target gets.
  size_t slots() const { return count + (with_own ? 1 : 0); }
  size_t first_edge(size_t target) const { return offsets[share_edges ? target : target * count]; }
};

/// Targets `begin` to `end`.
struct Targets {
  size_t begin = 0;
  size_t end = 0;
  bool cached = false;  ///< Their rows have just been read, and need no prefetching.
};

/// `count` rows for each target, from the first of a call on.
struct TargetRows {
  const float* first = nullptr;
  size_t count = 1;
  size_t row_stride = 0;
  size_t target_stride = 0;
};

/// Of Adam's first and second moments.
inline constexpr std::array adam_decays{0.9, 0.999};

/// The CPU's loops over nodes' rows, compiled for one instruction set. Sums run in edge order, so
/// all sets give the same bits.
struct RowKernels {
  std::string_view instruction_set;

  /// `out` starts at the row of `targets.begin`. A sum with no edges is zeros.
  void (*sum_scattered)(ScatteredRows rows, Sums sums, Targets targets, size_t width, float* out);
  void (*sum)(IndexedRows rows, Sums sums, Targets targets, size_t width, float* out);
  /// `out` is [edges, left.count]: the dot products of an edge's source's row and its target's
  /// rows.
  void (*dot_edges)(IndexedRows rows, const int32_t* offsets, Targets targets, TargetRows left,
                    size_t width, float* out);
  void (*copy)(std::span<const float* const> rows, ElementType type, size_t width, float* out);
  /// Scales a row so that its absolute values sum to 1, unless all are 0.
  void (*normalize)(std::span<float> row);
  /// One step of Adam, for a row that is followed by its two moments.
  void (*adam)(float* row, std::span<const float> gradient, float step_size);
};

/// The kernels for each instruction set that this CPU can run, fastest first.
std::vector<RowKernels> supported_row_kernels();
const RowKernels& row_kernels();

}  // namespace drover::kernels
