#pragma once

#include <deque>

#include "base/certificates.hpp"
#include "dist-runtime/data/rpc/graph_access.hpp"
#include "dist-runtime/data/rpc/graph_server.hpp"
#include "dist-runtime/data/rpc/mailboxes.hpp"
#include "tests/harness/program.hpp"

namespace drover::testing {

/// A progress page that nobody reads.
struct UnreadPage {
  protocol::ProgressPage page{};
  protocol::Progress progress{page, page.main};
};

/// With a new key.
data::Credentials credentials_from(CertificateAuthority& authority);

/// A graph with each part on a host of its own, served over gRPC on loopback.
struct ServedGraph {
  ServedGraph(int parts, const Words& generate_flags);
  /// `make` partitions a graph, and returns its path.
  explicit ServedGraph(const std::function<std::string(const TemporaryDirectory&)>& make);

  /// As a client on that host has it.
  data::GraphAccess from(size_t host) {
    return {.host = host, .book = book, .shard = shards[host], .servers = *client};
  }
  std::span<const float> features(graph::NodeId node) const;

  CertificateAuthority authority;
  data::Dialer dial;
  TemporaryDirectory files;
  std::string path;
  graph::Manifest manifest;
  std::vector<protocol::HostLayout> hosts;
  data::PartitionBook book;
  graph::Shard whole;  ///< All parts at once, to check against.
  std::vector<graph::Shard> shards;
  std::deque<data::Mailboxes> mailboxes;  ///< Host N has the ranks 2N and 2N + 1.
  std::vector<std::unique_ptr<data::GraphServer>> servers;
  std::vector<data::Peer> peers;
  UnreadPage unread;
  std::unique_ptr<data::GraphClient> client;
};

inline ServedGraph three_parts() {
  return {3, {"--nodes", "2000", "--degree", "12", "--features", "5"}};
}

}  // namespace drover::testing
