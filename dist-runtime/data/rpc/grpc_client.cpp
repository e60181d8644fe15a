#include "dist-runtime/data/rpc/grpc_client.hpp"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <list>
#include <map>
#include <mutex>

#include "base/certificates.hpp"
#include "base/error.hpp"
#include "dist-runtime/data/rpc/byte_buffers.hpp"
#include "protocol/fault.hpp"
#include "protocol/job_layout.hpp"

namespace drover::data {
namespace {

std::shared_ptr<grpc::ChannelCredentials> channel_credentials(const Credentials& credentials) {
  if (!credentials.tls) return grpc::InsecureChannelCredentials();
  const auto& [key, certificate] = *credentials.tls;
  return grpc::SslCredentials({.pem_root_certs = certificate.authority,
                               .pem_private_key = key,
                               .pem_cert_chain = certificate.own});
}

/// A process's channels, by endpoint. Each costs a TLS context and a handshake.
class Channels {
 public:
  explicit Channels(const Credentials& credentials)
      : secret(credentials.secret), credentials_(channel_credentials(credentials)) {}

  std::shared_ptr<grpc::Channel> to(const std::string& endpoint) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<grpc::Channel>& channel = channels_[endpoint];
    if (channel) return channel;
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(max_reply_bytes);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // Clusters set http_proxy for other reasons.
    arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
    arguments.SetSslTargetNameOverride(certified_name);
    const std::string scheme = endpoint.starts_with('[') ? "ipv6:" : "ipv4:";
    return channel = grpc::CreateCustomChannel(scheme + endpoint, credentials_, arguments);
  }

  const std::string secret;

 private:
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<grpc::Channel>> channels_;
};

class GrpcClient final : public GraphClient {
 public:
  GrpcClient(std::shared_ptr<Channels> channels, std::vector<Peer> peers,
             protocol::Progress progress)
      : channels_(std::move(channels)),
        peers_(std::move(peers)),
        progress_(progress),
        stubs_(peers_.size()) {}
  GrpcClient(const GrpcClient&) = delete;
  GrpcClient& operator=(const GrpcClient&) = delete;

  ~GrpcClient() override {
    for (Pending& call : calls_) call.context.TryCancel();
    queue_.Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
    }
  }

  void send(size_t host, const Call& request, Destination destination) override {
    auto& stub = stubs_.at(host);
    if (!stub) stub = std::make_unique<grpc::GenericStub>(channels_->to(peers_[host].endpoint));

    Pending& call = calls_.emplace_back();
    call.place = std::prev(calls_.end());
    call.host = host;
    OwnedBytes encoded(encode(request));
    bytes_ += encoded.bytes.size();
    call.destination = std::move(destination);
    call.context.AddMetadata(secret_key, channels_->secret);
    call.reader = stub->PrepareUnaryCall(&call.context, std::string(path_of(request)),
                                         to_byte_buffer(std::move(encoded)), &queue_);
    call.reader->StartCall();
    call.reader->Finish(&call.reply, &call.status, &call);
  }

  void wait() override {
    while (!calls_.empty()) {
      const protocol::Waiting waiting(progress_, protocol::Activity::awaiting_server,
                                      peers_[calls_.front().host].server);
      void* tag = nullptr;
      bool ok = false;
      queue_.Next(&tag, &ok);
      std::list<Pending> finished;
      finished.splice(finished.end(), calls_, static_cast<Pending*>(tag)->place);
      deliver(finished.front());
      bytes_ += finished.front().reply.Length();
      progress_.beat();
    }
  }

  uint64_t bytes() const override { return bytes_; }

 private:
  struct Pending {
    size_t host = 0;
    Destination destination;
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
    grpc::ByteBuffer reply;
    grpc::Status status;
    std::list<Pending>::iterator place;
  };

  void deliver(const Pending& call) const {
    const Peer& peer = peers_[call.host];
    const std::string server = protocol::process_name(protocol::Role::server, peer.server);
    if (call.status.error_code() == grpc::StatusCode::UNAVAILABLE ||
        call.status.error_code() == grpc::StatusCode::CANCELLED) {
      throw protocol::Fault::lost_peer(server, strf("lost its connection to {} at {}: {}", server,
                                                    peer.endpoint, call.status.error_message()));
    }
    if (!call.status.ok()) fail("{} refused a call: {}", server, call.status.error_message());

    copy_out(call.reply, place_reply(call.destination, call.reply.Length()));
  }

  std::shared_ptr<Channels> channels_;
  std::vector<Peer> peers_;
  protocol::Progress progress_;
  std::vector<std::unique_ptr<grpc::GenericStub>> stubs_;
  grpc::CompletionQueue queue_;
  std::list<Pending> calls_;  ///< Oldest first.
  uint64_t bytes_ = 0;
};

}  // namespace

Dialer grpc_dialer(const Credentials& credentials) {
  return [channels = std::make_shared<Channels>(credentials)](std::vector<Peer> peers,
                                                              protocol::Progress progress) {
    return std::make_unique<GrpcClient>(channels, std::move(peers), progress);
  };
}

Dialer certified_dialer(ControlChannel& channel, const protocol::JobConfig& job) {
  return grpc_dialer(obtain_credentials(channel, job));
}

}  // namespace drover::data
