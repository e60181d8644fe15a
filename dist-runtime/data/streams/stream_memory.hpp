#pragma once

#include <atomic>
#include <memory>

#include "base/mapping.hpp"
#include "dist-runtime/data/batch/ring.hpp"
#include "dist-runtime/data/streams/stream_spec.hpp"

namespace drover::data {

/// One process's view of a stream: its spec, and the ring through which its batches come.
/// Destroying the last view frees the memory.
class StreamRegion {
 public:
  StreamRegion(int fd, size_t offset);
  StreamRegion(const StreamRegion&) = delete;
  StreamRegion& operator=(const StreamRegion&) = delete;
  ~StreamRegion();

  const StreamSpec& spec() const { return spec_; }
  const StreamArrays& arrays() const { return arrays_; }
  Ring& ring() { return ring_; }
  std::span<std::byte> bytes() const { return mapping_.bytes(); }

 private:
  int fd_;
  size_t offset_;
  Mapping mapping_;
  Ring ring_;
  StreamSpec spec_;
  StreamArrays arrays_;
};

/// The memfd that a trainer shares with its samplers. It has a count of the streams so far, and
/// then a region for each stream, in the order in which they were opened.
class StreamMemory {
 public:
  explicit StreamMemory(int fd);

  /// For the trainer: reserves a stream's region, and announces it to `samplers` samplers.
  std::unique_ptr<StreamRegion> open(const StreamSpec& spec, size_t ring_bytes, int samplers,
                                     const StreamArrays& arrays = {});
  /// For a sampler: waits for the next stream. Null once stop_waiting() has been called.
  std::unique_ptr<StreamRegion> await_next();
  void stop_waiting();

 private:
  struct Directory;

  Directory& directory() const;
  std::unique_ptr<StreamRegion> take_next();

  int fd_;
  Mapping head_;
  size_t next_offset_;
  uint64_t seen_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace drover::data
