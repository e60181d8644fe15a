#include "protocol/frame.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/error.hpp"

namespace drover::protocol {
namespace {

static_assert(std::endian::native == std::endian::little);
using Lengths = std::array<uint32_t, 2>;

void check_size(size_t bytes) {
  if (bytes > max_frame_bytes) fail("a control message of {} bytes is too large", bytes);
}

}  // namespace

std::string to_wire(const Frame& frame) {
  check_size(frame.head.size() + frame.body.size());
  const Lengths lengths{static_cast<uint32_t>(frame.head.size()),
                        static_cast<uint32_t>(frame.body.size())};
  std::string wire(reinterpret_cast<const char*>(lengths.data()), sizeof lengths);
  return wire.append(frame.head).append(frame.body);
}

void FrameReader::feed(std::string_view bytes) {
  buffer_.erase(0, start_).append(bytes);
  start_ = 0;
}

std::optional<Frame> FrameReader::next() {
  std::string_view rest = std::string_view(buffer_).substr(start_);
  Lengths lengths{};
  if (rest.size() < sizeof lengths) return std::nullopt;
  std::memcpy(lengths.data(), rest.data(), sizeof lengths);
  rest.remove_prefix(sizeof lengths);
  const size_t size = size_t{lengths[0]} + lengths[1];
  check_size(size);
  if (rest.size() < size) return std::nullopt;
  start_ += sizeof lengths + size;
  return Frame{.head = std::string(rest.substr(0, lengths[0])),
               .body = std::string(rest.substr(lengths[0], lengths[1]))};
}

}  // namespace drover::protocol
