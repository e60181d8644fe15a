#include "base/compression.hpp"

#include <zstd.h>

#include "base/error.hpp"

namespace drover {
namespace {

size_t checked_size(size_t result) {
  if (ZSTD_isError(result) != 0) fail("compressed data is damaged: {}", ZSTD_getErrorName(result));
  return result;
}

}  // namespace

std::string compress(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), 0);
  frame.resize(
      checked_size(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1)));
  return frame;
}

std::string decompress(std::string_view frame, size_t most) {
  std::string bytes(std::min<uint64_t>(ZSTD_getFrameContentSize(frame.data(), frame.size()), most),
                    0);
  bytes.resize(
      checked_size(ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size())));
  return bytes;
}

}  // namespace drover
