#pragma once

#include "dist-runtime/data/streams/stream_memory.hpp"

namespace drover::data {

/// One of a trainer's samplers. It makes every `count`-th batch of a stream, from batch `number`
/// on.
struct Producer {
  const graph::Manifest& manifest;
  std::span<const protocol::HostLayout> hosts;
  int rank = 0;
  int number = 0;
  int count = 1;
  bool own_page = false;  ///< Whether the progress page's step is the producer's to set.
};

/// Fills the stream's ring with the producer's batches, to the last epoch or until it is closed.
void produce(GraphAccess graph, const Producer& producer, StreamRegion& stream,
             protocol::Progress progress);

}  // namespace drover::data
