#pragma once

#include "dist-runtime/data/rpc/graph_access.hpp"
#include "dist-runtime/data/rpc/graph_server.hpp"
#include "tests/harness/program.hpp"

namespace drover::testing {

/// A progress page that nobody reads.
struct UnreadPage {
  ProgressPage page{};
  Progress progress{page, page.main};
};

/// A graph with each part on a host of its own, served over gRPC on loopback.
struct ServedGraph {
  static constexpr const char* secret = "the secret";

  ServedGraph(int parts, const Words& generate_flags);
  /// `make` partitions a graph, and returns its path.
  explicit ServedGraph(const std::function<std::string(const TemporaryDirectory&)>& make);

  /// As a client on that host has it.
  GraphAccess from(size_t host) {
    return {.host = host, .book = book, .shard = shards[host], .servers = *client};
  }
  std::span<const float> features(NodeId node) const;

  TemporaryDirectory files;
  std::string path;
  Manifest manifest;
  std::vector<HostLayout> hosts;
  PartitionBook book;
  Shard whole;  ///< All parts at once, to check against.
  std::vector<Shard> shards;
  std::vector<std::unique_ptr<GraphServer>> servers;
  std::vector<Peer> peers;
  UnreadPage unread;
  std::unique_ptr<GraphClient> client;
};

}  // namespace drover::testing
