#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/error.hpp"
#include "dist-runtime/data/rpc/calls.hpp"
#include "protocol/progress.hpp"

namespace drover::data {

/// The server that a client uses on one host.
struct Peer {
  int server = 0;
  std::string endpoint;
};

/// Makes calls to other hosts' servers, many at a time, for one thread.
class GraphClient {
 public:
  /// Given the size of a reply, says where to put it.
  using Destination = std::function<std::span<std::byte>(size_t bytes)>;

  virtual ~GraphClient() = default;

  /// Sends a call, whose spans are not read after this. The reply arrives during wait(), and must
  /// fill `reply` exactly.
  template <class Kind>
  void start(size_t host, const Kind& call, std::span<typename Kind::Reply> reply) {
    send(host, call, [reply](size_t) { return std::as_writable_bytes(reply); });
  }
  /// As above, but resizes `reply` to fit a reply of any size.
  template <class Kind>
  void start(size_t host, const Kind& call, Buffer<typename Kind::Reply>* reply) {
    send(host, call, [reply](size_t bytes) {
      reply->resize(bytes / sizeof(typename Kind::Reply));
      return std::as_writable_bytes(std::span(*reply));
    });
  }

  /// Waits for every call that was started. Throws Fault if a server is lost or refuses one.
  virtual void wait() = 0;

  /// The bytes of all requests and replies so far.
  virtual uint64_t bytes() const = 0;

  /// As start(), for a call of any kind.
  virtual void send(size_t host, const Call& request, Destination destination) = 0;
};

/// Makes a client of these servers, which are by host.
using Dialer = std::function<std::unique_ptr<GraphClient>(std::vector<Peer>, protocol::Progress)>;

/// Where a reply of this size goes. Throws if the call expects another size.
inline std::span<std::byte> place_reply(const GraphClient::Destination& destination, size_t bytes) {
  const std::span<std::byte> place = destination(bytes);
  if (place.size() != bytes) fail("a server answered with {} bytes, not {}", bytes, place.size());
  return place;
}

}  // namespace drover::data
