#pragma once

#include <exception>
#include <functional>
#include <thread>

#include "dist-runtime/data/streams/producer.hpp"

namespace drover::data {

/// Gets what a background thread has thrown, on that thread.
using FailureHandler = std::function<void(std::exception_ptr)>;

/// A sampler's work: it produces every stream that its trainer opens. Each stream has a thread of
/// its own, so one that nobody reads holds up no other.
class StreamService {
 public:
  /// `connect` makes a client for each thread, which replaces the client in `graph`.
  StreamService(StreamMemory& memory, GraphAccess graph,
                std::function<std::unique_ptr<GraphClient>()> connect, const Producer& producer,
                protocol::Progress progress, FailureHandler on_failure);
  StreamService(const StreamService&) = delete;
  StreamService& operator=(const StreamService&) = delete;
  /// Closes the streams that are still being produced, and waits for their threads.
  ~StreamService();

 private:
  void accept_streams();
  void serve(StreamRegion& stream);

  StreamMemory& memory_;
  GraphAccess graph_;
  std::function<std::unique_ptr<GraphClient>()> connect_;
  Producer producer_;
  protocol::Progress progress_;
  FailureHandler on_failure_;
  std::thread acceptor_;
};

}  // namespace drover::data
