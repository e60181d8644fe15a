#pragma once

// What the kernel tells through sock_diag(7), as `ss` shows it.

#include <map>
#include <optional>

#include "protocol/endpoint.hpp"

namespace drover {

struct TcpConnection {
  Endpoint local;
  Endpoint remote;
  uint64_t bytes = 0;  ///< Received, and sent and acknowledged.
  /// It sends again and again, and nothing at all comes back. A peer that is only slow to read
  /// still acknowledges.
  bool unanswered = false;
};

/// By inode; none if the kernel does not tell.
std::optional<std::map<uint64_t, TcpConnection>> read_tcp_connections();
/// For each connected Unix socket's inode, that of its other end.
std::map<uint64_t, uint64_t> read_unix_peers();

}  // namespace drover
