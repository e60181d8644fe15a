#pragma once

// Socket details from sock_diag(7), as `ss` shows them.

#include <map>
#include <optional>

#include "protocol/endpoint.hpp"

namespace drover::supervisor {

struct TcpConnection {
  protocol::Endpoint local;
  protocol::Endpoint remote;
  uint64_t bytes = 0;  ///< Received, and sent and acknowledged.
  /// The socket keeps retransmitting, and nothing comes back. A peer that is only slow to read
  /// still acknowledges.
  bool unanswered = false;
};

/// The connections by inode; none if the kernel does not report them.
std::optional<std::map<uint64_t, TcpConnection>> read_tcp_connections();
/// Maps each connected Unix socket's inode to the inode of its other end.
std::map<uint64_t, uint64_t> read_unix_peers();

}  // namespace drover::supervisor
