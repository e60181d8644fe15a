#pragma once

#include <memory>

#include "base/async.hpp"
#include "protocol/control.hpp"

namespace drover::supervisor {

/// A TCP socket that is bound to a free port on all of the host's addresses. The kernel then picks
/// that port for no other socket. But until this one listens, another may ask for the port by
/// number, if it sets SO_REUSEADDR.
struct BoundPort {
  Fd socket;
  uint16_t port = 0;
};

BoundPort bind_free_port();

/// Answers every connection with a token and the caller's address, so that a peer can tell this
/// host from another one that has the same address on some private bridge. It reads nothing, and
/// lives only during preflight.
class ProbeListener {
 public:
  ProbeListener(Loop& loop, std::string token);
  ProbeListener(const ProbeListener&) = delete;
  ProbeListener& operator=(const ProbeListener&) = delete;
  ~ProbeListener() { socket_->close(); }

  uint16_t port() const { return port_; }

 private:
  std::shared_ptr<Descriptor> socket_;
  uint16_t port_ = 0;
};

/// Tries all targets at once, except those with this host's own token.
Task<protocol::Probed> probe(Loop& loop, protocol::Probe order, std::string own_token);

}  // namespace drover::supervisor
