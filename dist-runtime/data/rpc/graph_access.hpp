#pragma once

#include "dist-runtime/data/rpc/graph_client.hpp"
#include "dist-runtime/data/rpc/partition_book.hpp"
#include "dist-runtime/graph/shard.hpp"

namespace drover::data {

class Cache;

/// One thread's access to the whole graph: its own host's nodes and the cache directly, and the
/// rest through servers.
struct GraphAccess {
  size_t host;
  const PartitionBook& book;
  const graph::Shard& shard;
  GraphClient& servers;
  const Cache* cache = nullptr;

  const graph::Manifest& manifest() const { return book.manifest(); }
};

}  // namespace drover::data
