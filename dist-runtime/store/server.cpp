#include "dist-runtime/store/server.hpp"

#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/store/handlers.hpp"

namespace drover {
namespace {

/// Takes as long for a near miss as for a wild one.
bool same_secret(std::string_view offered, std::string_view secret) {
  if (offered.size() != secret.size()) return false;
  unsigned difference = 0;
  for (size_t at = 0; at < secret.size(); ++at) {
    difference |= static_cast<unsigned char>(offered[at] ^ secret[at]);
  }
  return difference == 0;
}

/// Hands the words to gRPC without copying them.
grpc::ByteBuffer to_buffer(Words words) {
  auto* owned = new Words(std::move(words));
  const grpc::Slice slice(
      owned->data(), owned->size() * sizeof(uint32_t),
      [](void* held) { delete static_cast<Words*>(held); }, owned);
  return {&slice, 1};
}

/// One request and its reply. gRPC owns it until OnDone.
class Call final : public grpc::ServerGenericBidiReactor {
 public:
  explicit Call(const grpc::Status& refusal) { Finish(refusal); }
  Call(const Served& served, wire::Method method) : served_(&served), method_(method) {
    StartRead(&request_);
  }

  void OnReadDone(bool ok) override {
    try {
      grpc::Slice request;
      if (!ok || !request_.DumpToSingleSlice(&request).ok()) fail("the call has no request");
      reply_ = to_buffer(
          answer(*served_, method_, std::as_bytes(std::span(request.begin(), request.size()))));
      StartWriteAndFinish(&reply_, grpc::WriteOptions(), grpc::Status::OK);
    } catch (const std::exception& error) {
      Finish({grpc::StatusCode::INVALID_ARGUMENT, error.what()});
    }
  }

  void OnDone() override { delete this; }

 private:
  const Served* served_ = nullptr;
  wire::Method method_{};
  grpc::ByteBuffer request_;
  grpc::ByteBuffer reply_;
};

}  // namespace

class StoreServer::Service final : public grpc::CallbackGenericService {
 public:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    const auto offered = context->client_metadata().find(wire::secret_key);
    if (offered == context->client_metadata().end() ||
        !same_secret({offered->second.data(), offered->second.size()}, secret)) {
      return new Call({grpc::StatusCode::UNAUTHENTICATED, "the call lacks this job's secret"});
    }
    const auto* const path = std::ranges::find(wire::method_paths, context->method());
    if (path == wire::method_paths.end()) {
      return new Call({grpc::StatusCode::UNIMPLEMENTED, "there is no such method"});
    }
    const Served* loaded = ready;
    if (loaded == nullptr) {
      return new Call({grpc::StatusCode::FAILED_PRECONDITION, "the server is still loading"});
    }
    return new Call(*loaded, static_cast<wire::Method>(path - wire::method_paths.begin()));
  }

  std::string secret;
  std::optional<Served> served;
  std::atomic<const Served*> ready = nullptr;
  std::unique_ptr<grpc::Server> server;
};

StoreServer::StoreServer(const std::string& address, std::string secret)
    : service_(std::make_unique<Service>()) {
  service_->secret = std::move(secret);
  const std::string host = contains(address, ":") ? strf("[{}]", address) : address;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(host + ":0", grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // With keepalive on, gRPC gives a connection up after an outage of 20 s. That is for the launcher
  // to decide.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, INT_MAX);
  builder.SetMaxReceiveMessageSize(wire::max_request_bytes);
  builder.RegisterCallbackGenericService(service_.get());
  service_->server = builder.BuildAndStart();
  if (!service_->server || port == 0) fail("cannot listen on {}", address);
  endpoint_ = strf("{}:{}", host, port);
}

StoreServer::~StoreServer() {
  service_->server->Shutdown(std::chrono::system_clock::now());
}

void StoreServer::serve(Served served) {
  service_->ready = &service_->served.emplace(std::move(served));
}

}  // namespace drover
