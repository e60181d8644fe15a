#pragma once

#include <string>
#include <string_view>

namespace drover {

/// One zstd frame, at a level that keeps up with a fast link.
std::string compress(std::string_view bytes);
/// Throws if the frame is damaged, or holds more than `most` bytes.
std::string decompress(std::string_view frame, size_t most);

}  // namespace drover
