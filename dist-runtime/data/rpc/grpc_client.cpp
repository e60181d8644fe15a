#include "dist-runtime/data/rpc/grpc_client.hpp"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <list>

#include "base/error.hpp"
#include "dist-runtime/data/rpc/byte_buffers.hpp"
#include "protocol/fault.hpp"
#include "protocol/job_layout.hpp"

namespace drover::data {
namespace {

std::unique_ptr<grpc::GenericStub> connect(const std::string& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(max_reply_bytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // Clusters set http_proxy for other reasons.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  const std::string scheme = endpoint.starts_with('[') ? "ipv6:" : "ipv4:";
  return std::make_unique<grpc::GenericStub>(
      grpc::CreateCustomChannel(scheme + endpoint, grpc::InsecureChannelCredentials(), arguments));
}

}  // namespace

struct GrpcClient::Pending {
  size_t host = 0;
  Destination destination;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;
  std::list<Pending>::iterator place;
};

struct GrpcClient::State {
  std::vector<Peer> peers;
  std::string secret;
  protocol::Progress progress;
  std::vector<std::unique_ptr<grpc::GenericStub>> stubs;
  grpc::CompletionQueue queue;
  std::list<Pending> calls;  ///< Oldest first.
  uint64_t bytes = 0;
};

GrpcClient::GrpcClient(std::vector<Peer> peers, std::string secret, protocol::Progress progress)
    : state_(
          new State{.peers = std::move(peers), .secret = std::move(secret), .progress = progress}) {
  state_->stubs.resize(state_->peers.size());
}

GrpcClient::~GrpcClient() {
  for (Pending& call : state_->calls) call.context.TryCancel();
  state_->queue.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; state_->queue.Next(&tag, &ok);) {
  }
}

void GrpcClient::send(size_t host, const Call& request, Destination destination) {
  auto& stub = state_->stubs.at(host);
  if (!stub) stub = connect(state_->peers[host].endpoint);

  Pending& call = state_->calls.emplace_back();
  call.place = std::prev(state_->calls.end());
  call.host = host;
  OwnedBytes encoded(encode(request));
  state_->bytes += encoded.bytes.size();
  call.destination = std::move(destination);
  call.context.AddMetadata(secret_key, state_->secret);
  call.reader = stub->PrepareUnaryCall(&call.context, std::string(path_of(request)),
                                       to_byte_buffer(std::move(encoded)), &state_->queue);
  call.reader->StartCall();
  call.reader->Finish(&call.reply, &call.status, &call);
}

void GrpcClient::deliver(const Pending& call) const {
  const Peer& peer = state_->peers[call.host];
  const std::string server = protocol::process_name(protocol::Role::server, peer.server);
  if (call.status.error_code() == grpc::StatusCode::UNAVAILABLE ||
      call.status.error_code() == grpc::StatusCode::CANCELLED) {
    throw protocol::Fault::lost_peer(server, strf("lost its connection to {} at {}: {}", server,
                                                  peer.endpoint, call.status.error_message()));
  }
  if (!call.status.ok()) fail("{} refused a call: {}", server, call.status.error_message());

  copy_out(call.reply, place_reply(call.destination, call.reply.Length()));
}

void GrpcClient::wait() {
  while (!state_->calls.empty()) {
    const protocol::Waiting waiting(state_->progress, protocol::Activity::awaiting_server,
                                    state_->peers[state_->calls.front().host].server);
    void* tag = nullptr;
    bool ok = false;
    state_->queue.Next(&tag, &ok);
    std::list<Pending> finished;
    finished.splice(finished.end(), state_->calls, static_cast<Pending*>(tag)->place);
    deliver(finished.front());
    state_->bytes += finished.front().reply.Length();
    state_->progress.beat();
  }
}

uint64_t GrpcClient::bytes() const {
  return state_->bytes;
}

Dialer grpc_dialer(std::string secret) {
  return [secret = std::move(secret)](std::vector<Peer> peers, protocol::Progress progress) {
    return std::make_unique<GrpcClient>(std::move(peers), secret, progress);
  };
}

}  // namespace drover::data
