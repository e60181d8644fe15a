#pragma once

#include <memory>

#include "dist-runtime/data/batch/batch.hpp"
#include "dist-runtime/data/batch/device.hpp"
#include "dist-runtime/data/batch/ring.hpp"

namespace drover::data {

/// Brings a ring's batches, in order, to where the model computes.
class Pipeline {
 public:
  virtual ~Pipeline() = default;
  /// Waits for the next batch. It may be used until done(), and on a device by the work that is
  /// queued on the compute stream before then.
  virtual Batch next() = 0;
  /// The current batch's input ids, in host memory.
  virtual std::span<const graph::NodeId> inputs() const = 0;
  virtual void done() = 0;
};

/// A pipeline for the CPU, which reads batches in place.
std::unique_ptr<Pipeline> make_pipeline(Ring& ring);
/// A thread copies batches to the device, ahead of compute. Destroying this closes the ring.
std::unique_ptr<Pipeline> make_pipeline(Ring& ring, Device& device);

}  // namespace drover::data
