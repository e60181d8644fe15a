#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dist-runtime/store/buffer.hpp"
#include "dist-runtime/store/wire.hpp"
#include "protocol/progress.hpp"

namespace drover {

/// The server that a client uses on one host.
struct Peer {
  int server = 0;
  std::string endpoint;
};

/// Makes calls to other hosts' servers, many at a time, for one thread.
class StoreClient {
 public:
  /// Given the size of a reply, says where to put it.
  using Destination = std::function<std::span<std::byte>(size_t bytes)>;

  /// `peers` is by host. Connections are made on first use.
  StoreClient(std::vector<Peer> peers, std::string secret, Progress progress);
  ~StoreClient();

  /// Sends a request made of `head` and `nodes`. The reply arrives during wait().
  void start(size_t host, wire::Method method, std::span<const std::byte> head,
             std::span<const NodeId> nodes, Destination destination);
  /// Waits for every call that was started. Throws Fault if a server is lost or refuses one.
  void wait();

  /// Of all requests and replies so far.
  uint64_t bytes() const;

  /// Calls each of `hosts`, and checks that it serves this graph.
  void greet(std::span<const size_t> hosts, std::string_view graph_id);

  /// A Destination for a reply of any size, and one for a reply whose size is known.
  static Destination into(Words& words);
  static Destination into(std::span<std::byte> bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

template <class Head>
std::span<const std::byte> bytes_of(const Head& head) {
  return std::as_bytes(std::span(&head, 1));
}

}  // namespace drover
