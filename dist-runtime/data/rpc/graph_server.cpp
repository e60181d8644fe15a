#include "dist-runtime/data/rpc/graph_server.hpp"

#include <absl/log/globals.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <climits>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "dist-runtime/data/rpc/byte_buffers.hpp"
#include "dist-runtime/data/rpc/handlers.hpp"

namespace drover::data {
namespace {

/// Compares in constant time.
bool same_secret(std::string_view offered, std::string_view secret) {
  if (offered.size() != secret.size()) return false;
  unsigned difference = 0;
  for (size_t at = 0; at < secret.size(); ++at) {
    difference |= static_cast<unsigned char>(offered[at] ^ secret[at]);
  }
  return difference == 0;
}

std::shared_ptr<grpc::ServerCredentials> server_credentials(const Credentials& credentials) {
  if (!credentials.tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = credentials.tls->certificate.authority;
  options.pem_key_cert_pairs = {{credentials.tls->private_key, credentials.tls->certificate.own}};
  return grpc::SslServerCredentials(options);
}

/// One request and its reply. gRPC owns it until OnDone.
class Exchange final : public grpc::ServerGenericBidiReactor {
 public:
  explicit Exchange(const grpc::Status& refusal) { Finish(refusal); }
  Exchange(const ServerData& served, const Call& call) : served_(&served), call_(call) {
    StartRead(&request_);
  }

  void OnReadDone(bool ok) override {
    try {
      if (!ok || request_.Length() % sizeof(uint64_t) != 0) fail("the request is cut short");
      EncodedCall request(request_.Length() / sizeof(uint64_t));
      copy_out(request_, std::as_writable_bytes(std::span(request)));
      request_.Clear();
      decode(request, call_);
      reply_ = to_byte_buffer(answer(*served_, call_));
      StartWriteAndFinish(&reply_, grpc::WriteOptions(), grpc::Status::OK);
    } catch (const std::exception& error) {
      Finish({grpc::StatusCode::INVALID_ARGUMENT, error.what()});
    }
  }

  void OnDone() override { delete this; }

 private:
  const ServerData* served_ = nullptr;
  Call call_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer reply_;
};

}  // namespace

class GraphServer::Service final : public grpc::CallbackGenericService {
 public:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    const auto offered = context->client_metadata().find(secret_key);
    if (offered == context->client_metadata().end() ||
        !same_secret({offered->second.data(), offered->second.size()}, secret)) {
      return new Exchange({grpc::StatusCode::UNAUTHENTICATED, "the call lacks this job's secret"});
    }
    const std::optional<Call> call = call_at(context->method());
    if (!call) {
      return new Exchange({grpc::StatusCode::UNIMPLEMENTED, "there is no such method"});
    }
    const ServerData* loaded = ready;
    if (loaded == nullptr) {
      return new Exchange({grpc::StatusCode::FAILED_PRECONDITION, "the server is still loading"});
    }
    return new Exchange(*loaded, *call);
  }

  std::string secret;
  std::optional<ServerData> served;
  std::atomic<const ServerData*> ready = nullptr;
  std::unique_ptr<grpc::Server> server;
};

GraphServer::GraphServer(const std::string& address, const Credentials& credentials)
    : service_(std::make_unique<Service>()) {
  service_->secret = credentials.secret;
  // gRPC would log each handshake that a port scanner spoils.
  if (!environment_variable("GRPC_VERBOSITY"))
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kWarning);
  const std::string host = contains(address, ":") ? strf("[{}]", address) : address;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(host + ":0", server_credentials(credentials), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // With keepalive on, gRPC gives a connection up after an outage of 20 s. That is for the launcher
  // to decide.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, INT_MAX);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, INT_MAX);
  builder.SetMaxReceiveMessageSize(max_request_bytes);
  builder.RegisterCallbackGenericService(service_.get());
  service_->server = builder.BuildAndStart();
  if (!service_->server || port == 0) fail("cannot listen on {}", address);
  endpoint_ = strf("{}:{}", host, port);
}

GraphServer::~GraphServer() {
  service_->server->Shutdown(std::chrono::system_clock::now());
}

void GraphServer::serve(ServerData served) {
  service_->ready = &service_->served.emplace(served);
}

}  // namespace drover::data
