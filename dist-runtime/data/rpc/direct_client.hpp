#pragma once

#include <algorithm>

#include "dist-runtime/data/rpc/graph_client.hpp"
#include "dist-runtime/data/rpc/handlers.hpp"

namespace drover::data {

/// Answers calls itself, from data that its own process has mapped.
class DirectClient final : public GraphClient {
 public:
  explicit DirectClient(ServerData served) : served_(served) {}

  void send(size_t /*host*/, const Call& request, Destination destination) override {
    const OwnedBytes reply = answer(served_, request);
    std::ranges::copy(reply.bytes, place_reply(destination, reply.bytes.size()).begin());
  }
  void wait() override {}
  uint64_t bytes() const override { return 0; }

 private:
  ServerData served_;
};

}  // namespace drover::data
