#pragma once

#include "dist-runtime/data/streams/stream_memory.hpp"

namespace drover {

/// One of a trainer's samplers. It makes every `count`-th batch of a stream, from batch `number`
/// on.
struct Producer {
  const Manifest& manifest;
  std::span<const HostLayout> hosts;
  int rank = 0;
  int number = 0;
  int count = 1;
  bool own_page = false;  ///< Whether the progress page's step is the producer's to set.
  std::optional<HotSet> hot;
};

/// Fills the stream's ring with the producer's batches, to the last epoch or until it is closed.
void produce(GraphAccess graph, const Producer& producer, StreamRegion& stream, Progress progress);

}  // namespace drover
