#include "dist-runtime/data/batch/pipeline.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace drover::data {
namespace {

class InPlace final : public Pipeline {
 public:
  explicit InPlace(Ring& ring) : ring_(ring) {}
  Batch next() override {
    Batch batch = Batch::open(ring_.take(number_));
    inputs_ = batch[field::input_ids];
    return batch;
  }
  std::span<const graph::NodeId> inputs() const override { return inputs_; }
  void done() override { ring_.release(number_++); }

 private:
  Ring& ring_;
  uint64_t number_ = 0;
  std::span<const graph::NodeId> inputs_;
};

/// Three waits keep a batch intact, and the loss of any corrupts training without an error:
/// compute waits for the batch's copy, the ring's memory is released only after that copy, and a
/// device buffer is overwritten only after the compute that read it.
class Copying final : public Pipeline {
 public:
  Copying(Ring& ring, Device& device) : ring_(ring), device_(device), feeder_([this] { run(); }) {}

  ~Copying() override {
    update([&] { closing_ = true; });
    ring_.close();
    feeder_.join();
    try {
      // Compute may still be reading the buffers.
      device_.compute_stream().record()->synchronize();
    } catch (const std::exception&) {
      return;  // A device that has failed reads nothing more.
    }
  }

  Batch next() override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return staged_ > consumed_ || failure_; });
    if (failure_) std::rethrow_exception(failure_);
    const DeviceBuffer& buffer = buffers_[consumed_ % buffers_.size()];
    device_.compute_stream().wait(buffer.copied);
    return {buffer.layout, buffer.memory.get()};
  }

  std::span<const graph::NodeId> inputs() const override {
    return buffers_[consumed_ % buffers_.size()].inputs;
  }

  void done() override {
    update(
        [&] { buffers_[consumed_++ % buffers_.size()].read = device_.compute_stream().record(); });
  }

 private:
  struct DeviceBuffer {
    std::shared_ptr<std::byte> memory;
    size_t capacity = 0;
    BatchLayout layout;
    std::vector<graph::NodeId> inputs;
    std::shared_ptr<Event> copied;
    std::shared_ptr<Event> read;
  };

  template <class Change>
  void update(Change change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  void run() {
    try {
      device_.select();
      for (uint64_t number = 0; await_buffer(number); ++number) {
        const std::span<std::byte> bytes = ring_.take(number);
        if (bytes.empty()) return;
        const std::shared_ptr<Event> copied = stage(bytes, buffers_[number % buffers_.size()]);
        update([&] { ++staged_; });
        copied->synchronize();
        ring_.release(number);
      }
    } catch (...) {
      update([&] { failure_ = std::current_exception(); });
    }
  }

  bool await_buffer(uint64_t number) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return number < consumed_ + buffers_.size() || closing_; });
    return !closing_;
  }

  std::shared_ptr<Event> stage(std::span<std::byte> bytes, DeviceBuffer& buffer) {
    if (bytes.size() > buffer.capacity) {
      if (buffer.read) buffer.read->synchronize();
      buffer.memory.reset();
      buffer.capacity = bytes.size() + bytes.size() / 4;  // So that it seldom grows again.
      buffer.memory = device_.allocate(buffer.capacity);
    }
    Stream& stream = device_.copy_stream();
    if (buffer.read) stream.wait(buffer.read);
    stream.copy(buffer.memory.get(), bytes);
    const Batch batch = Batch::open(bytes);
    buffer.layout = batch.layout();
    buffer.inputs.assign(batch[field::input_ids].begin(), batch[field::input_ids].end());
    buffer.copied = stream.record();
    return buffer.copied;
  }

  Ring& ring_;
  Device& device_;
  std::array<DeviceBuffer, 3> buffers_;

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t staged_ = 0;
  uint64_t consumed_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;

  std::thread feeder_;
};

}  // namespace

std::unique_ptr<Pipeline> make_pipeline(Ring& ring) {
  return std::make_unique<InPlace>(ring);
}

std::unique_ptr<Pipeline> make_pipeline(Ring& ring, Device& device) {
  return std::make_unique<Copying>(ring, device);
}

}  // namespace drover::data
