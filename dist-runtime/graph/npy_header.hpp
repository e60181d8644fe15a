#pragma once

#include <optional>

#include "base/format.hpp"

namespace drover::graph {

/// The start of an .npy file, which has one length whatever the shape. `type` is NumPy's, as in
/// "<f4". With no width the array has one dimension.
inline std::string npy_header(std::string_view type, uint64_t rows, std::optional<uint64_t> width) {
  const std::string fields = strf("{{'descr': '{}', 'fortran_order': False, 'shape': ({},{}), }}",
                                  type, rows, width ? strf(" {}", *width) : "");
  return std::string("\x93NUMPY\x01\0\x76\0", 10) + strf("{:<117}\n", fields);
}

}  // namespace drover::graph
