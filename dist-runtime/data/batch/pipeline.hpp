#pragma once

#include <memory>

#include "dist-runtime/data/batch/batch.hpp"
#include "dist-runtime/data/batch/device.hpp"
#include "dist-runtime/data/batch/ring.hpp"

namespace drover {

/// Brings a ring's batches, in order, to where the model computes.
class Pipeline {
 public:
  virtual ~Pipeline() = default;
  /// Waits for the next batch. It may be used until done(), and on a device by the work that is
  /// queued on the compute stream before then.
  virtual Batch next() = 0;
  /// That batch's input ids, in the host's memory.
  virtual std::span<const NodeId> inputs() const = 0;
  virtual void done() = 0;
};

/// The CPU reads batches where they lie.
std::unique_ptr<Pipeline> make_pipeline(Ring& ring);
/// A thread copies batches to the device, ahead of compute. Destroying this closes the ring.
std::unique_ptr<Pipeline> make_pipeline(Ring& ring, Device& device);

}  // namespace drover
