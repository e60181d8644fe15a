#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.hpp"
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
  /// `peers` is by host. Connections are made on first use.
  GraphClient(std::vector<Peer> peers, std::string secret, protocol::Progress progress);
  ~GraphClient();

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
  void wait();

  /// The bytes of all requests and replies so far.
  uint64_t bytes() const;

  /// Calls each of `hosts`, and checks that it serves this graph.
  void greet(std::span<const size_t> hosts, std::string_view graph_id);

 private:
  /// Given the size of a reply, says where to put it.
  using Destination = std::function<std::span<std::byte>(size_t bytes)>;
  struct Pending;
  struct State;

  void send(size_t host, const Call& request, Destination destination);
  void deliver(const Pending& call) const;

  std::unique_ptr<State> state_;
};

}  // namespace drover::data
