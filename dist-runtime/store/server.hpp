#pragma once

#include <memory>
#include <string>

#include "dist-runtime/graph/shard.hpp"

namespace drover {

/// Serves a shard over gRPC, on gRPC's threads, to callers that know the job's secret.
class StoreServer {
 public:
  /// Listens on a free port of `address`. Refuses calls until serve().
  StoreServer(const std::string& address, std::string secret);
  ~StoreServer();

  /// "address:port".
  const std::string& endpoint() const { return endpoint_; }
  /// The shard must outlive the server.
  void serve(const Shard& shard, std::string graph_id);

 private:
  class Service;
  std::unique_ptr<Service> service_;
  std::string endpoint_;
};

}  // namespace drover
