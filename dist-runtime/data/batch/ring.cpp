#include "dist-runtime/data/batch/ring.hpp"

#include <atomic>
#include <stdexcept>

#include "dist-runtime/data/batch/shared_condition.hpp"

namespace drover::data {
namespace {

struct Slot {
  /// Counts every byte since the ring's start, so that it never wraps.
  uint64_t position;
  uint64_t bytes;
  std::atomic<uint64_t> published;  ///< The batch's number + 1.
};

constexpr size_t slot_count = 32;

}  // namespace

struct alignas(BatchLayout::alignment) Ring::Header {
  std::atomic<bool> closed;
  std::atomic<uint64_t> reserved;  ///< How many batches have been given room.
  std::atomic<uint64_t> released;
  uint64_t end;  ///< The end of the last reservation. Only the sampler in turn touches it.
  SharedCondition turn;
  SharedCondition room;
  SharedCondition batch;
  std::array<Slot, slot_count> slots;
};

Ring::Ring(std::span<std::byte> memory) : header_(reinterpret_cast<Header*>(memory.data())) {
  if (memory.size() <= sizeof(Header)) throw std::length_error("the batch ring is too small");
  const size_t bytes = memory.size() - sizeof(Header);
  data_ = memory.subspan(sizeof(Header), bytes - bytes % BatchLayout::alignment);
}

bool Ring::await_turn(uint64_t number) {
  header_->turn.wait_until([&] { return header_->reserved == number || header_->closed; });
  return !header_->closed;
}

std::span<std::byte> Ring::reserve(uint64_t number, size_t bytes) {
  if (bytes > capacity()) throw std::length_error("a batch is larger than its ring");
  uint64_t position =
      (header_->end + BatchLayout::alignment - 1) / BatchLayout::alignment * BatchLayout::alignment;
  if (position % capacity() + bytes > capacity()) position += capacity() - position % capacity();
  header_->room.wait_until([&] {
    const uint64_t oldest = header_->released;
    return oldest == number || header_->closed ||
           (number - oldest < slot_count &&
            position + bytes <= header_->slots[oldest % slot_count].position + capacity());
  });
  if (header_->closed) return {};

  Slot& slot = header_->slots[number % slot_count];
  slot.position = position;
  slot.bytes = bytes;
  header_->end = position + bytes;
  header_->reserved = number + 1;
  header_->turn.notify_all();
  return data_.subspan(position % capacity(), bytes);
}

void Ring::publish(uint64_t number) {
  header_->slots[number % slot_count].published = number + 1;
  header_->batch.notify_all();
}

std::span<std::byte> Ring::take(uint64_t number) {
  const Slot& slot = header_->slots[number % slot_count];
  header_->batch.wait_until([&] { return slot.published == number + 1 || header_->closed; });
  if (header_->closed) return {};
  return data_.subspan(slot.position % capacity(), slot.bytes);
}

void Ring::release(uint64_t number) {
  header_->released = number + 1;
  header_->room.notify_all();
}

void Ring::close() {
  header_->closed = true;
  for (SharedCondition* condition : {&header_->turn, &header_->room, &header_->batch})
    condition->notify_all();
}

}  // namespace drover::data
