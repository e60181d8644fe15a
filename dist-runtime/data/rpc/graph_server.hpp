#pragma once

#include <memory>
#include <string>

#include "dist-runtime/data/rpc/credentials.hpp"
#include "dist-runtime/data/rpc/handlers.hpp"

namespace drover::data {

/// Serves a shard over gRPC, on gRPC's threads, to callers of the same attempt of the job.
class GraphServer {
 public:
  /// Listens on a free port of `address`. Refuses calls until serve().
  GraphServer(const std::string& address, const Credentials& credentials);
  ~GraphServer();

  /// "address:port".
  const std::string& endpoint() const { return endpoint_; }
  /// Starts answering calls. What `served` refers to must outlive the server.
  void serve(ServerData served);

 private:
  class Service;
  std::unique_ptr<Service> service_;
  std::string endpoint_;
};

}  // namespace drover::data
