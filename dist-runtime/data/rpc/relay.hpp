#pragma once

// Calls from a process that has no gRPC. The user's Python is one, since it may have loaded
// another build of gRPC, or of the libraries under it.

#include "base/local_socket.hpp"
#include "dist-runtime/data/rpc/graph_client.hpp"

namespace drover::data {

/// Has a sampler make the calls.
class RelayClient final : public GraphClient {
 public:
  /// `sampler` is its name, and `peers` is by host.
  RelayClient(LocalSocket socket, std::string sampler, std::vector<Peer> peers,
              protocol::Progress progress)
      : socket_(std::move(socket)),
        sampler_(std::move(sampler)),
        peers_(std::move(peers)),
        progress_(progress) {}

  void send(size_t host, const Call& request, Destination destination) override;
  void wait() override;
  uint64_t bytes() const override { return bytes_; }

 private:
  void check(bool connected) const;

  LocalSocket socket_;
  std::string sampler_;
  std::vector<Peer> peers_;
  protocol::Progress progress_;
  std::vector<std::pair<int, Destination>> pending_;  ///< Each with its server.
  uint64_t bytes_ = 0;
};

/// The sampler's side: makes a RelayClient's calls until it closes. The "hosts" of `servers` are
/// all of the job's servers.
void relay_calls(LocalSocket& socket, GraphClient& servers);

/// Throws for a sampler whose socket has closed.
[[noreturn]] void lose_sampler(const std::string& name);

}  // namespace drover::data
