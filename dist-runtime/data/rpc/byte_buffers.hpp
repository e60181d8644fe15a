#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <vector>

#include "base/error.hpp"
#include "dist-runtime/data/rpc/owned_bytes.hpp"

namespace drover::data {

inline grpc::ByteBuffer to_byte_buffer(OwnedBytes message) {
  auto* owned = new OwnedBytes(std::move(message));
  const grpc::Slice slice(
      const_cast<std::byte*>(owned->bytes.data()), owned->bytes.size(),
      [](void* held) { delete static_cast<OwnedBytes*>(held); }, owned);
  return {&slice, 1};
}

/// `out` is as long as the buffer.
inline void copy_out(const grpc::ByteBuffer& buffer, std::span<std::byte> out) {
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) fail("a gRPC message cannot be read");
  auto* next = reinterpret_cast<uint8_t*>(out.data());
  for (const grpc::Slice& slice : slices) next = std::copy(slice.begin(), slice.end(), next);
}

}  // namespace drover::data
