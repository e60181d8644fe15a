#pragma once

#include <span>
#include <string_view>

#include "dist-runtime/store/buffer.hpp"
#include "dist-runtime/store/wire.hpp"

namespace drover {

class RowOwner;

/// What a server answers from.
struct Served {
  const Shard& shard;
  std::string graph_id;
  RowOwner* embeddings = nullptr;  ///< If the job trains any.
};

/// Answers one request. Trusts nothing in it: throws Error if it is malformed, names what the shard
/// does not hold, or asks for too much.
Words answer(const Served& served, wire::Method method, std::span<const std::byte> request);

}  // namespace drover
