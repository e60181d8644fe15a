#pragma once

#include <functional>
#include <thread>

#include "base/local_socket.hpp"
#include "dist-runtime/data/loaders/id_index.hpp"
#include "dist-runtime/data/loaders/messages.hpp"
#include "dist-runtime/data/streams/stream_service.hpp"

namespace drover::data {

/// A sampler's work for the user's command: it serves each connection that comes over the link on a
/// thread of its own, so a loader that nobody reads holds up no other.
class LoaderService {
 public:
  struct Resources {
    GraphAccess graph;
    const graph::Manifest& manifest;
    const IdIndex& ids;
    /// Makes a loader's client, which replaces the one in `graph`.
    std::function<std::unique_ptr<GraphClient>()> connect;
    /// Makes a client whose "hosts" are all of the servers, for relayed calls.
    std::function<std::unique_ptr<GraphClient>()> connect_to_all;
    protocol::Progress progress;
    /// For a lost server. Other errors go to the loader.
    FailureHandler on_failure;
  };

  LoaderService(LocalSocket link, Resources resources);
  LoaderService(const LoaderService&) = delete;
  LoaderService& operator=(const LoaderService&) = delete;
  /// Closes all connections, and waits for their threads.
  ~LoaderService();

 private:
  void accept_connections();
  void serve(ConnectionKind kind, LocalSocket& socket) const;
  void serve_loader(LocalSocket& socket) const;

  LocalSocket link_;
  Resources resources_;
  std::thread acceptor_;
};

}  // namespace drover::data
