#pragma once

#include "dist-runtime/data/rpc/graph_client.hpp"

namespace drover::data {

/// Calls servers over gRPC.
class GrpcClient final : public GraphClient {
 public:
  /// `peers` is by host. Connections are made on first use.
  GrpcClient(std::vector<Peer> peers, std::string secret, protocol::Progress progress);
  ~GrpcClient() override;

  void send(size_t host, const Call& request, Destination destination) override;
  void wait() override;
  uint64_t bytes() const override;

 private:
  struct Pending;
  struct State;

  void deliver(const Pending& call) const;

  std::unique_ptr<State> state_;
};

Dialer grpc_dialer(std::string secret);

}  // namespace drover::data
