#include "dist-runtime/data/streams/stream_service.hpp"

#include <future>
#include <list>

namespace drover::data {

StreamService::StreamService(StreamMemory& memory, GraphAccess graph,
                             std::function<std::unique_ptr<GraphClient>()> connect,
                             const Producer& producer, protocol::Progress progress,
                             FailureHandler on_failure)
    : memory_(memory),
      graph_(graph),
      connect_(std::move(connect)),
      producer_(producer),
      progress_(progress),
      on_failure_(std::move(on_failure)),
      acceptor_([this] { accept_streams(); }) {}

StreamService::~StreamService() {
  memory_.stop_waiting();
  acceptor_.join();
}

void StreamService::accept_streams() {
  struct ServedStream {
    std::weak_ptr<StreamRegion> stream;
    std::future<void> thread;
  };
  std::list<ServedStream> all;
  try {
    while (std::shared_ptr<StreamRegion> stream = memory_.await_next()) {
      all.remove_if([](const ServedStream& served) { return served.stream.expired(); });
      ServedStream& served = all.emplace_back(ServedStream{.stream = stream});
      served.thread = std::async(std::launch::async, [this, held = std::move(stream)]() mutable {
        serve(*std::exchange(held, nullptr));
      });
    }
  } catch (...) {
    on_failure_(std::current_exception());
  }
  for (const ServedStream& served : all) {
    if (const auto stream = served.stream.lock()) stream->ring().close();
  }
}

void StreamService::serve(StreamRegion& stream) {
  try {
    const std::unique_ptr<GraphClient> client = connect_();
    produce({.host = graph_.host,
             .book = graph_.book,
             .shard = graph_.shard,
             .servers = *client,
             .cache = graph_.cache},
            producer_, stream, progress_);
  } catch (...) {
    on_failure_(std::current_exception());
  }
}

}  // namespace drover::data
