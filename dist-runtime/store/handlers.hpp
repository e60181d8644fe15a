#pragma once

#include <span>
#include <string_view>

#include "dist-runtime/store/buffer.hpp"
#include "dist-runtime/store/wire.hpp"

namespace drover {

/// Answers one request from a host's shard. Trusts nothing in it: throws Error if it is malformed,
/// names what the shard does not hold, or asks for too much.
Words answer(const Shard& shard, std::string_view graph_id, wire::Method method,
             std::span<const std::byte> request);

}  // namespace drover
