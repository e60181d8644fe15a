#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace drover::data {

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
  const float* const* targets;  ///< One for each target.
  const float* const* sources;  ///< One for each edge.
  bool normalize = false;       ///< Read each row as if its absolute values summed to 1.
};

/// Rows of one matrix, whose first rows are the targets'.
struct IndexedRows {
  const float* matrix;
  const int32_t* sources;  ///< The row of each edge.
};

/// Targets `begin` to `end`, where target t has the edges from offsets[t] up to offsets[t + 1].
struct Targets {
  const int32_t* offsets;
  size_t begin = 0;
  size_t end = 0;
};

/// The CPU's loops over nodes' rows, compiled for one instruction set. Sums run in edge order, so
/// all sets give the same bits.
struct RowKernels {
  std::string_view instruction_set;

  /// Row t of `out`, 2 x width wide, becomes the target's own row and the mean of its sources'
  /// rows; zeros if it has none.
  void (*self_and_mean_scattered)(ScatteredRows rows, Targets targets, size_t width, float* out);
  void (*self_and_mean)(IndexedRows rows, Targets targets, size_t width, float* out);
  /// Writes the gradient of self_and_mean to columns `first` to `last` of `matrix_gradient`.
  void (*self_and_mean_backward)(const float* out_gradient, const int32_t* sources, Targets targets,
                                 size_t width, size_t first, size_t last,
                                 std::span<float> matrix_gradient);
  /// Row t of `out` becomes the sum of its edges' rows.
  void (*sum_rows)(const float* const* rows, Targets targets, size_t width, float* out);
  void (*copy_rows)(std::span<const float* const> rows, bool normalize, size_t width, float* out);
};

/// The kernels for each instruction set that this CPU can run, fastest first.
std::vector<RowKernels> supported_row_kernels();
const RowKernels& row_kernels();

}  // namespace drover::data
