#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace drover::protocol {

/// The unit of every control stream: a JSON head and raw bytes, for what is not text. On the wire
/// the two lengths come first, each as 32 bits, little-endian.
struct Frame {
  std::string head;
  std::string body;
};

inline constexpr size_t max_frame_bytes = 16 << 20;

std::string to_wire(const Frame& frame);

/// Cuts a stream of bytes into frames.
class FrameReader {
 public:
  void feed(std::string_view bytes);
  /// The next whole frame. Throws when the stream claims one that is too large.
  std::optional<Frame> next();

 private:
  std::string buffer_;
  size_t start_ = 0;
};

}  // namespace drover::protocol
