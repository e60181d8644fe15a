#pragma once

#include <map>
#include <vector>

#include "base/mapping.hpp"
#include "dist-runtime/data/loaders/messages.hpp"

namespace drover::data {

/// The memory of one loader's batches. Each large array has a memfd of its own, which is not
/// overwritten until the trainer releases it. So a tensor needs no copy, stays as it is for as long
/// as the user keeps it, and holds on to no other array.
class BufferPool {
 public:
  /// Smaller arrays share a buffer, from which the trainer copies them.
  static constexpr size_t least_own_bytes = 128 * kib;

  struct Placement {
    uint32_t common_buffer = 0;
    std::vector<std::pair<uint32_t, Fd>> new_buffers;  ///< The trainer has yet to map these.
  };

  void take_back(const BatchOrder& order);
  /// Gives each array its buffer and its offset.
  Placement place(std::span<SubgraphArray> arrays);
  std::byte* start(const SubgraphArray& array) const {
    return buffers_.at(array.buffer).memory.bytes().data() + array.offset;
  }

 private:
  struct Slot {
    size_t purpose = 0;  ///< Which of a batch's arrays it holds, since their sizes differ widely.
    Mapping memory;
  };

  uint32_t acquire(size_t purpose, size_t bytes, Placement& placement);

  std::map<uint32_t, Slot> buffers_;
  std::map<size_t, std::vector<uint32_t>> free_;  ///< By purpose.
  uint32_t next_ = 0;
};

}  // namespace drover::data
