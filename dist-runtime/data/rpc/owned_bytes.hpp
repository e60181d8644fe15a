#pragma once

#include <memory>
#include <span>

#include "base/buffer.hpp"

namespace drover::data {

/// A request or a reply on its way out. gRPC keeps the owner until it has sent the bytes, and so
/// needs no copy of them.
struct OwnedBytes {
  template <class Element>
  explicit OwnedBytes(Buffer<Element> elements) {
    auto held = std::make_shared<const Buffer<Element>>(std::move(elements));
    bytes = std::as_bytes(std::span(*held));
    owner = std::move(held);
  }

  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

}  // namespace drover::data
