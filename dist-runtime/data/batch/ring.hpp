#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dist-runtime/data/batch/batch.hpp"

namespace drover::data {

/// A queue of numbered batches in shared memory, from any number of samplers to one trainer.
///
/// Room is given out in the batches' order, whichever sampler is ready first, so a late batch can
/// never find the ring filled by those after it. Samplers fill their room concurrently.
/// Waits have no deadline here: the launcher holds it, and ends the process.
class Ring {
 public:
  /// `memory` is 64-byte aligned, and zeroed before its first use.
  explicit Ring(std::span<std::byte> memory);

  /// The size of the largest batch that fits.
  size_t capacity() const { return data_.size(); }

  /// Waits until every batch before this one has its room. False if the ring was closed.
  bool await_turn(uint64_t number);
  /// Call in the batch's turn. Waits for `bytes` of room, at most capacity(). Returns no bytes if
  /// the ring was closed.
  std::span<std::byte> reserve(uint64_t number, size_t bytes);
  void publish(uint64_t number);

  /// Waits for the batch. Returns no bytes if the ring was closed.
  std::span<std::byte> take(uint64_t number);
  /// Lets the batch's memory be overwritten. Batches are released in order.
  void release(uint64_t number);
  /// Ends every wait, now and from now on.
  void close();

 private:
  struct Header;
  Header* header_;
  std::span<std::byte> data_;
};

}  // namespace drover::data
