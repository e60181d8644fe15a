#pragma once

// What the matrix products on the CPU are built from.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace drover::kernels::tiles {

/// How many rows go through at a time, in words. Every tile's height divides it.
inline constexpr size_t chunk_words = 96;

constexpr size_t divide_up(size_t count, size_t by) {
  return (count + by - 1) / by;
}

/// A buffer of zeroed floats, aligned to a cache line. It aligns itself, since glibc does not reuse
/// an aligned block for the next one of its size.
class Scratch {
 public:
  explicit Scratch(size_t floats) : floats_((divide_up(floats, 16) + 1) * 16) {}
  float* data() {
    const size_t skipped = (0 - reinterpret_cast<uintptr_t>(floats_.data())) % 64 / sizeof(float);
    return &floats_[skipped];
  }

 private:
  std::vector<float> floats_;
};

/// Element (row, column) is at row x `row_stride` + column x `column_stride`.
struct Matrix {
  const float* data;
  size_t rows;
  size_t columns;
  size_t row_stride;
  size_t column_stride = 1;

  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

/// Prefetches the next chunk of up to three arrays, a little after each tile of the current chunk.
/// The hardware does not, since tiles cut across the rows.
class Lookahead {
 public:
  void add(const float* chunk, size_t floats) { arrays_.at(count_++) = {chunk, floats}; }

  /// Prefetches a further fraction `share` of each array.
  void advance(float share) {
    done_ += share;
    for (Array& array : std::span(arrays_).first(count_)) {
      const auto end =
          std::min(static_cast<size_t>(done_ * static_cast<float>(array.size)), array.size);
      for (; array.asked < end; array.asked += 16)
        __builtin_prefetch(array.data + array.asked, 0, 2);
    }
  }

 private:
  struct Array {
    const float* data = nullptr;
    size_t size = 0;
    size_t asked = 0;
  };

  std::array<Array, 3> arrays_;
  size_t count_ = 0;
  float done_ = 0;
};

}  // namespace drover::kernels::tiles
