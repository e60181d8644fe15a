#pragma once

#include "dist-runtime/data/rpc/graph_client.hpp"
#include "dist-runtime/data/rpc/partition_book.hpp"
#include "dist-runtime/graph/shard.hpp"

namespace drover {

class Cache;

/// One thread's way to the whole graph: its own host's nodes and its cache directly, and the rest
/// by servers.
struct GraphAccess {
  size_t host;
  const PartitionBook& book;
  const Shard& shard;
  GraphClient& servers;
  const Cache* cache = nullptr;
};

}  // namespace drover
