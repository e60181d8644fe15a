#include "dist-runtime/data/rpc/relay.hpp"

#include <list>

#include "protocol/fault.hpp"

namespace drover::data {
namespace {

/// Precedes a call's path and its fields. With no path, it asks for the replies.
struct CallHeader {
  uint64_t server = 0;
  uint64_t path_bytes = 0;
  uint64_t words = 0;
};

}  // namespace

void lose_sampler(const std::string& name) {
  throw protocol::Fault::lost_peer(name, strf("lost its connection to {}", name));
}

void RelayClient::check(bool connected) const {
  if (!connected) lose_sampler(sampler_);
}

void RelayClient::send(size_t host, const Call& request, Destination destination) {
  const std::string_view path = path_of(request);
  const EncodedCall words = encode(request);
  const int server = peers_.at(host).server;
  check(socket_.send_value(CallHeader{static_cast<uint64_t>(server), path.size(), words.size()}) &&
        socket_.send(std::as_bytes(std::span(path))) &&
        socket_.send(std::as_bytes(std::span(words))));
  bytes_ += words.size() * sizeof(uint64_t);
  pending_.emplace_back(server, std::move(destination));
}

void RelayClient::wait() {
  if (pending_.empty()) return;
  check(socket_.send_value(CallHeader()));
  for (const auto& [server, destination] : std::exchange(pending_, {})) {
    const protocol::Waiting waiting(progress_, protocol::Activity::awaiting_server, server);
    uint64_t size = 0;
    check(socket_.receive_value(size) && socket_.receive(place_reply(destination, size)));
    bytes_ += size;
    progress_.beat();
  }
}

void relay_calls(LocalSocket& socket, GraphClient& servers) {
  std::list<Buffer<std::byte>> replies;
  for (CallHeader header; socket.receive_value(header);) {
    if (header.path_bytes == 0) {
      servers.wait();
      for (const Buffer<std::byte>& reply : std::exchange(replies, {})) {
        if (!socket.send_value(uint64_t{reply.size()}) || !socket.send(reply)) return;
      }
      continue;
    }
    std::string path(header.path_bytes, 0);
    EncodedCall words(header.words);
    if (!socket.receive(std::as_writable_bytes(std::span(path))) ||
        !socket.receive(std::as_writable_bytes(std::span(words))))
      break;
    std::optional<Call> call = call_at(path);
    if (!call) fail("there is no call {}", path);
    decode(words, *call);
    servers.send(header.server, *call, [reply = &replies.emplace_back()](size_t bytes) {
      reply->resize(bytes);
      return std::span(*reply);
    });
  }
}

}  // namespace drover::data
