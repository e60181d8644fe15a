#include "tests/pipeline/stress.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <thread>
#include <vector>

#include "base/random.hpp"
#include "dist-runtime/data/batch/pipeline.hpp"

namespace drover::testing {
namespace {

using namespace data;

constexpr size_t ring_bytes = 256 << 10;

/// Up to half of the ring, so that its memory is reused at once.
uint32_t labels_in(int batch) {
  return 20'000 + static_cast<uint32_t>(Key().at(batch).below(10'000));
}

void produce(Ring& ring, int batches) {
  for (int number = 0; number < batches; ++number) {
    BatchLayout layout;
    layout.add(field::classes, labels_in(number));
    ring.await_turn(number);
    std::ranges::fill(Batch::create(layout, ring.reserve(number, layout.bytes()))[field::classes],
                      number);
    ring.publish(number);
  }
}

class HastyEvent final : public Event {
 public:
  HastyEvent(std::shared_ptr<Event> event, bool hasty) : real(std::move(event)), hasty_(hasty) {}
  void synchronize() override {
    if (!hasty_) real->synchronize();
  }
  std::shared_ptr<Event> real;

 private:
  bool hasty_;
};

class HastyStream final : public Stream {
 public:
  HastyStream(Stream& real, bool skips_waits, bool has_hasty_events)
      : real_(real), skips_waits_(skips_waits), has_hasty_events_(has_hasty_events) {}
  void copy(std::byte* to, std::span<const std::byte> from) override { real_.copy(to, from); }
  std::shared_ptr<Event> record() override {
    return std::make_shared<HastyEvent>(real_.record(), has_hasty_events_);
  }
  void wait(const std::shared_ptr<Event>& event) override {
    if (!skips_waits_) real_.wait(static_cast<const HastyEvent&>(*event).real);
  }

 private:
  Stream& real_;
  bool skips_waits_;
  bool has_hasty_events_;
};

class HastyDevice final : public Device {
 public:
  HastyDevice(Wait wait, Device& real)
      : real_(real),
        copy_(real.copy_stream(), wait == Wait::copy_for_compute, wait == Wait::ring_for_copy),
        compute_(real.compute_stream(), wait == Wait::compute_for_copy, false) {}
  void select() override { real_.select(); }
  Stream& copy_stream() override { return copy_; }
  Stream& compute_stream() override { return compute_; }
  std::shared_ptr<void> pin(std::span<std::byte> memory) override { return real_.pin(memory); }
  /// Nothing is freed early, so that a missing wait corrupts a batch and not the heap.
  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    return kept_.emplace_back(real_.allocate(bytes));
  }

 private:
  Device& real_;
  HastyStream copy_;
  HastyStream compute_;
  std::vector<std::shared_ptr<std::byte>> kept_;
};

}  // namespace

int count_corrupt_batches(Device& device, int batches, const std::function<void(int)>& dawdle) {
  // Never unmapped, since the producer is never joined.
  const std::span memory(static_cast<std::byte*>(mmap(nullptr, ring_bytes, PROT_READ | PROT_WRITE,
                                                      MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
                         ring_bytes);
  const auto pinned = device.pin(memory);
  Ring ring(memory);
  std::vector<size_t> starts{0};
  for (int number = 0; number < batches; ++number) {
    starts.push_back(starts.back() + labels_in(number));
  }
  const auto seen = device.allocate(starts.back() * sizeof(int32_t));
  std::vector<int32_t> results(starts.back());

  Stream& compute = device.compute_stream();
  {
    // Not joined, since it would wait for room for ever if the pipeline failed.
    std::thread([ring, batches]() mutable { produce(ring, batches); }).detach();
    const auto pipeline = make_pipeline(ring, device);
    for (int number = 0; number < batches; ++number) {
      const Batch batch = pipeline->next();
      if (dawdle) dawdle(number);
      // The compute is a copy, so that what it saw can be looked at afterwards.
      compute.copy(seen.get() + starts[number] * sizeof(int32_t),
                   std::as_bytes(batch[field::classes]));
      pipeline->done();
    }
  }
  compute.copy(reinterpret_cast<std::byte*>(results.data()),
               {seen.get(), results.size() * sizeof(int32_t)});
  compute.record()->synchronize();

  int corrupt = 0;
  for (int number = 0; number < batches; ++number) {
    const auto labels = std::span(results).subspan(starts[number], labels_in(number));
    corrupt += std::ranges::count(labels, number) == std::ssize(labels) ? 0 : 1;
  }
  return corrupt;
}

std::unique_ptr<Device> without(Wait wait, Device& device) {
  return std::make_unique<HastyDevice>(wait, device);
}

}  // namespace drover::testing
