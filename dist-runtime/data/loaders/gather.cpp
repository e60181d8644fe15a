#include "dist-runtime/data/loaders/gather.hpp"

#include <cstdint>
#include <cstring>

#include "dist-runtime/kernels/row_kernels.hpp"

namespace drover::data {
namespace {

/// `Bytes` is the rows' size, or 0 if that is not known until now.
template <size_t Bytes>
void gather(std::span<const float* const> rows, size_t row_bytes, std::byte* out) {
  constexpr size_t lookahead = Bytes == 0 ? 12 : 32;
  const size_t bytes = Bytes == 0 ? row_bytes : Bytes;
  for (size_t at = 0; at < rows.size(); ++at) {
    if (at + lookahead < rows.size())
      Bytes == 0 ? kernels::prefetch(rows[at + lookahead], bytes)
                 : __builtin_prefetch(rows[at + lookahead]);
    std::memcpy(out + at * bytes, static_cast<const void*>(rows[at]), bytes);
  }
}

}  // namespace

void gather_rows(std::span<const float* const> rows, size_t row_bytes, std::byte* out) {
  switch (row_bytes) {
    case 1:
      return gather<1>(rows, row_bytes, out);
    case 4:
      return gather<4>(rows, row_bytes, out);
    case 8:
      return gather<8>(rows, row_bytes, out);
    default:
      return gather<0>(rows, row_bytes, out);
  }
}

}  // namespace drover::data
