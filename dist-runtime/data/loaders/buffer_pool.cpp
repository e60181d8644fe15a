#include "dist-runtime/data/loaders/buffer_pool.hpp"

namespace drover::data {

void BufferPool::take_back(const BatchOrder& order) {
  for (const uint32_t buffer : order.released) free_[buffers_.at(buffer).purpose].push_back(buffer);
  for (const uint32_t buffer : order.discarded) buffers_.erase(buffer);
}

uint32_t BufferPool::acquire(size_t purpose, size_t bytes, Placement& placement) {
  std::vector<uint32_t>& free = free_[purpose];
  const uint32_t number = free.empty() ? next_++ : free.back();
  if (!free.empty()) free.pop_back();
  Slot& slot = buffers_[number];
  if (!slot.memory.bytes().empty() && slot.memory.bytes().size() >= bytes) return number;
  slot = {.purpose = purpose};
  Fd fd = make_memfd("drover-batch");
  // With some room to spare, since the next batch may be a little larger.
  reserve(fd.get(), {.bytes = bytes + bytes / 8 + 1}, "a batch");
  slot.memory = Mapping(fd.get(), Mapping::Access::write, "a batch");
  slot.memory.populate();
  placement.new_buffers.emplace_back(number, std::move(fd));
  return number;
}

BufferPool::Placement BufferPool::place(std::span<SubgraphArray> arrays) {
  constexpr size_t alignment = 64;
  Placement placement;
  size_t common_bytes = 0;
  for (SubgraphArray& array : arrays) {
    if (array.bytes >= least_own_bytes) continue;
    array.offset = common_bytes;
    common_bytes += (array.bytes + alignment - 1) / alignment * alignment;
  }
  placement.common_buffer = acquire(arrays.size(), common_bytes, placement);
  for (size_t at = 0; at < arrays.size(); ++at) {
    arrays[at].buffer = arrays[at].bytes >= least_own_bytes
                            ? acquire(at, arrays[at].bytes, placement)
                            : placement.common_buffer;
  }
  return placement;
}

}  // namespace drover::data
