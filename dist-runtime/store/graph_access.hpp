#pragma once

#include "dist-runtime/graph/placement.hpp"
#include "dist-runtime/graph/shard.hpp"
#include "dist-runtime/store/client.hpp"

namespace drover {

class Cache;

/// One thread's way to the whole graph: its own host's nodes and its cache directly, and the rest
/// by servers.
struct GraphAccess {
  size_t host;
  const Placement& placement;
  const Shard& shard;
  StoreClient& servers;
  const Cache* cache = nullptr;
};

}  // namespace drover
