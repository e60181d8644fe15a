#include "dist-runtime/store/client.hpp"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <list>

#include "base/error.hpp"
#include "dist-runtime/process/fault.hpp"

namespace drover {
namespace {

struct Call {
  size_t host = 0;
  StoreClient::Destination destination;
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  grpc::ByteBuffer reply;
  grpc::Status status;
  std::list<Call>::iterator place;
};

std::unique_ptr<grpc::GenericStub> connect(const std::string& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(wire::max_reply_bytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // Clusters set http_proxy for other reasons.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  const std::string scheme = endpoint.starts_with('[') ? "ipv6:" : "ipv4:";
  return std::make_unique<grpc::GenericStub>(
      grpc::CreateCustomChannel(scheme + endpoint, grpc::InsecureChannelCredentials(), arguments));
}

void deliver(const Call& call, const Peer& peer) {
  const std::string server = process_name(Role::server, peer.server);
  if (call.status.error_code() == grpc::StatusCode::UNAVAILABLE ||
      call.status.error_code() == grpc::StatusCode::CANCELLED) {
    throw Fault::lost_peer(server, strf("lost its connection to {} at {}: {}", server,
                                        peer.endpoint, call.status.error_message()));
  }
  if (!call.status.ok()) fail("{} refused a call: {}", server, call.status.error_message());

  std::vector<grpc::Slice> slices;
  const std::span<std::byte> destination = call.destination(call.reply.Length());
  if (destination.size() != call.reply.Length() || !call.reply.Dump(&slices).ok()) {
    fail("{} answered with {} bytes, not {}", server, call.reply.Length(), destination.size());
  }
  auto* out = reinterpret_cast<uint8_t*>(destination.data());
  for (const grpc::Slice& slice : slices) out = std::copy(slice.begin(), slice.end(), out);
}

}  // namespace

struct StoreClient::State {
  std::vector<Peer> peers;
  std::string secret;
  Progress progress;
  std::vector<std::unique_ptr<grpc::GenericStub>> stubs;
  grpc::CompletionQueue queue;
  std::list<Call> calls;  ///< Oldest first.
  uint64_t bytes = 0;
};

StoreClient::StoreClient(std::vector<Peer> peers, std::string secret, Progress progress)
    : state_(
          new State{.peers = std::move(peers), .secret = std::move(secret), .progress = progress}) {
  state_->stubs.resize(state_->peers.size());
}

StoreClient::~StoreClient() {
  for (Call& call : state_->calls) call.context.TryCancel();
  state_->queue.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; state_->queue.Next(&tag, &ok);) {
  }
}

void StoreClient::start(size_t host, wire::Method method, std::span<const std::byte> head,
                        std::span<const NodeId> nodes, Destination destination) {
  auto& stub = state_->stubs.at(host);
  if (!stub) stub = connect(state_->peers[host].endpoint);

  Call& call = state_->calls.emplace_back();
  call.place = std::prev(state_->calls.end());
  call.host = host;
  state_->bytes += head.size() + nodes.size_bytes();
  call.destination = std::move(destination);
  call.context.AddMetadata(wire::secret_key, state_->secret);
  const std::array slices{grpc::Slice(head.data(), head.size()),
                          grpc::Slice(nodes.data(), nodes.size_bytes())};
  call.reader = stub->PrepareUnaryCall(
      &call.context, std::string(wire::method_paths.at(static_cast<size_t>(method))),
      grpc::ByteBuffer(slices.data(), slices.size()), &state_->queue);
  call.reader->StartCall();
  call.reader->Finish(&call.reply, &call.status, &call);
}

void StoreClient::wait() {
  while (!state_->calls.empty()) {
    const Waiting waiting(state_->progress, Activity::awaiting_server,
                          state_->peers[state_->calls.front().host].server);
    void* tag = nullptr;
    bool ok = false;
    state_->queue.Next(&tag, &ok);
    std::list<Call> finished;
    finished.splice(finished.end(), state_->calls, static_cast<Call*>(tag)->place);
    deliver(finished.front(), state_->peers[finished.front().host]);
    state_->bytes += finished.front().reply.Length();
    state_->progress.beat();
  }
}

uint64_t StoreClient::bytes() const {
  return state_->bytes;
}

void StoreClient::greet(std::span<const size_t> hosts, std::string_view graph_id) {
  std::vector<Words> replies(state_->peers.size());
  for (const size_t host : hosts) start(host, wire::Method::hello, {}, {}, into(replies.at(host)));
  wait();
  for (const size_t host : hosts) {
    const std::string_view served(reinterpret_cast<const char*>(replies[host].data()),
                                  replies[host].size() * sizeof(uint32_t));
    if (!served.starts_with(graph_id)) {
      fail("{} serves another graph", process_name(Role::server, state_->peers[host].server));
    }
  }
}

StoreClient::Destination StoreClient::into(Words& words) {
  return [&words](size_t bytes) {
    words.resize(bytes / sizeof(uint32_t));
    return std::as_writable_bytes(std::span(words));
  };
}

StoreClient::Destination StoreClient::into(std::span<std::byte> bytes) {
  return [bytes](size_t) { return bytes; };
}

}  // namespace drover
