#pragma once

#include "dist-runtime/prepare/formats/bytes.hpp"
#include "dist-runtime/prepare/formats/rows.hpp"

namespace drover::prepare {

/// A dense matrix of one element type, as NumPy and DGL store them.
struct ArrayLayout {
  enum class Kind { boolean, signed_integer, unsigned_integer, real, bytes, utf32 };

  Kind kind = Kind::real;
  size_t element_bytes = 4;
  bool big_endian = false;
  uint64_t rows = 0;
  uint64_t width = 1;
  bool column_major = false;

  /// The same bytes, with rows and columns exchanged.
  ArrayLayout transposed() const;
};

/// `data` has the elements and nothing else. Throws at once for a layout past the limits, or one
/// that the file is seen to be too short for.
std::unique_ptr<Rows> open_array(std::unique_ptr<Bytes> data, const ArrayLayout& layout,
                                 const Workspace& workspace);

/// The (row, column) pairs of a sparse matrix in compressed rows, or with `swap` (column, row).
std::unique_ptr<Rows> open_compressed(std::unique_ptr<Rows> offsets, std::unique_ptr<Rows> indices,
                                      bool swap);
/// The columns of `left`, followed by the single column of `right`.
std::unique_ptr<Rows> side_by_side(std::unique_ptr<Rows> left, std::unique_ptr<Rows> right);

}  // namespace drover::prepare
