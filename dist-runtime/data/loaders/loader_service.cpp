#include "dist-runtime/data/loaders/loader_service.hpp"

#include <csignal>
#include <future>
#include <list>

#include "dist-runtime/data/loaders/buffer_pool.hpp"
#include "dist-runtime/data/loaders/subgraph_builder.hpp"
#include "dist-runtime/data/rpc/relay.hpp"
#include "protocol/fault.hpp"

namespace drover::data {
namespace {

void make_batch(const BatchOrder& order, SubgraphBuilder& builder, BufferPool& pool,
                const LocalSocket& socket) {
  pool.take_back(order);
  std::vector<SubgraphArray> arrays = builder.sample(order);
  const auto [common_buffer, new_buffers] = pool.place(arrays);
  for (const SubgraphArray& array : arrays) builder.fill(array, pool.start(array));
  socket.send_value(BatchReply{.new_buffers = static_cast<uint32_t>(new_buffers.size()),
                               .arrays = static_cast<uint32_t>(arrays.size()),
                               .common_buffer = common_buffer});
  for (const auto& [number, fd] : new_buffers) socket.send_value(number, fd.get());
  socket.send(std::as_bytes(std::span(arrays)));
}

void send_error(const LocalSocket& socket, std::string_view text) {
  socket.send_value(BatchReply{.error_bytes = static_cast<uint32_t>(text.size())});
  socket.send(std::as_bytes(std::span(text)));
}

}  // namespace

LoaderService::LoaderService(LocalSocket link, Resources resources)
    : link_(std::move(link)),
      resources_(std::move(resources)),
      acceptor_([this] { accept_connections(); }) {}

LoaderService::~LoaderService() {
  link_.shut_down();
  acceptor_.join();
}

void LoaderService::accept_connections() {
  // In the user's own process, signals are for the user's threads. The others inherit the mask.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  struct Connection {
    LocalSocket socket;
    std::future<void> thread;
  };
  std::list<Connection> connections;
  try {
    for (ConnectionKind kind{}; link_.receive_value(kind);) {
      connections.remove_if([](const Connection& old) {
        return old.thread.wait_for(0s) == std::future_status::ready;
      });
      Connection& fresh =
          connections.emplace_back(Connection{LocalSocket(link_.take_descriptor())});
      fresh.thread =
          std::async(std::launch::async, &LoaderService::serve, this, kind, std::ref(fresh.socket));
    }
  } catch (...) {
    resources_.on_failure(std::current_exception());
  }
  link_.shut_down();
  for (const Connection& connection : connections) connection.socket.shut_down();
}

void LoaderService::serve(ConnectionKind kind, LocalSocket& socket) const {
  try {
    kind == ConnectionKind::loader ? serve_loader(socket)
                                   : relay_calls(socket, *resources_.connect_to_all());
  } catch (...) {
    resources_.on_failure(std::current_exception());
  }
  socket.shut_down();
}

void LoaderService::serve_loader(LocalSocket& socket) const {
  const GraphAccess& graph = resources_.graph;
  const protocol::Progress progress = resources_.progress;
  const std::unique_ptr<GraphClient> client = resources_.connect();
  try {
    SubgraphBuilder builder({.host = graph.host,
                             .book = graph.book,
                             .shard = graph.shard,
                             .servers = *client,
                             .cache = graph.cache},
                            resources_.manifest, resources_.ids,
                            receive_spec(socket).value_or(SubgraphSpec()));
    BufferPool pool;
    while (const auto order = receive_order(socket)) {
      progress.set({.activity = protocol::Activity::sampling});
      make_batch(*order, builder, pool, socket);
      progress.set({.activity = protocol::Activity::serving});
      progress.beat();
    }
  } catch (const protocol::Fault&) {
    throw;
  } catch (const std::bad_alloc&) {
    send_error(socket, "there is not enough memory for a batch");
  } catch (const std::exception& error) {
    send_error(socket, error.what());
  }
}

}  // namespace drover::data
