#pragma once

#include "dist-runtime/data/batch/pipeline.hpp"
#include "dist-runtime/data/streams/stream_memory.hpp"

namespace drover {

/// A trainer's end of a stream of batches. Destroying it stops its samplers, wherever they are.
class BatchStream {
 public:
  BatchStream(std::unique_ptr<StreamRegion> region, const Schedule& schedule, int rank,
              int samplers, Progress progress);
  BatchStream(const BatchStream&) = delete;
  BatchStream& operator=(const BatchStream&) = delete;
  ~BatchStream() { close(); }

  const Schedule& schedule() const { return schedule_; }
  /// Where its batches lie on the host, for pinning.
  std::span<std::byte> memory() const { return region_->bytes(); }
  /// Before the first batch: has a thread copy the batches to the device, ahead of next().
  void copy_to(Device& device);

  /// Waits for the next batch, which may be used until done(). Throws if there is none.
  Batch next();
  /// That batch's input ids, in the host's memory.
  std::span<const NodeId> inputs() const { return pipeline_->inputs(); }
  void done() { pipeline_->done(); }
  /// Tells the samplers that no more batches are wanted.
  void close();

 private:
  std::unique_ptr<StreamRegion> region_;
  std::unique_ptr<Pipeline> pipeline_;
  Schedule schedule_;
  int rank_;
  int samplers_;
  Progress progress_;
  uint64_t taken_ = 0;
  uint64_t end_;  ///< Of the stream's batches, counting through the epochs.
};

}  // namespace drover
