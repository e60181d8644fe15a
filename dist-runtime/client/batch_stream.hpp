#pragma once

#include "dist-runtime/data/batch/pipeline.hpp"
#include "dist-runtime/data/streams/stream_memory.hpp"

namespace drover::client {

/// A trainer's end of a stream of batches. Destroying it stops the samplers' work on the stream.
class BatchStream {
 public:
  BatchStream(std::unique_ptr<data::StreamRegion> region, const data::Schedule& schedule, int rank,
              int samplers, protocol::Progress progress);
  BatchStream(const BatchStream&) = delete;
  BatchStream& operator=(const BatchStream&) = delete;
  ~BatchStream() { close(); }

  const data::Schedule& schedule() const { return schedule_; }
  /// Before the first batch: has a thread copy the batches to the device, ahead of next().
  void copy_to(data::Device& device);

  /// Waits for the next batch, which may be used until done(). Throws if there is none.
  data::Batch next();
  /// The current batch's input ids, in host memory.
  std::span<const graph::NodeId> inputs() const { return pipeline_->inputs(); }
  void done() { pipeline_->done(); }
  /// Tells the samplers that no more batches are wanted.
  void close();

 private:
  std::unique_ptr<data::StreamRegion> region_;
  std::shared_ptr<void> pinned_;
  std::unique_ptr<data::Pipeline> pipeline_;
  data::Schedule schedule_;
  int rank_;
  int samplers_;
  protocol::Progress progress_;
  uint64_t taken_ = 0;
  uint64_t end_;  ///< The number of batches in the stream, over all epochs.
};

}  // namespace drover::client
