#include "tests/pipeline/threaded_device.hpp"

#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <set>
#include <thread>

#include "base/random.hpp"

namespace drover::testing {
namespace {

using namespace data;

struct ThreadedEvent final : Event {
  void synchronize() override { std::shared_future(passed).wait(); }
  std::promise<void> passing;
  std::shared_future<void> passed = passing.get_future();
};

class ThreadedStream final : public Stream {
 public:
  explicit ThreadedStream(Key key) : key_(key), thread_([this] { run(); }) {}
  ThreadedStream(const ThreadedStream&) = delete;
  ThreadedStream& operator=(const ThreadedStream&) = delete;
  ~ThreadedStream() override { queue(nullptr); }

  void copy(std::byte* to, std::span<const std::byte> from) override {
    queue([this, to, from] {
      // Runs of slow and of quick work, so that each stream gets far ahead of the other at times.
      const bool slow = key_.at(0).at(copies_ / 8).below(2) == 0;
      std::this_thread::sleep_for(
          std::chrono::microseconds(key_.at(1).at(copies_++).below(slow ? 2000 : 20)));
      std::memcpy(to, from.data(), from.size());
    });
  }

  std::shared_ptr<Event> record() override {
    auto event = std::make_shared<ThreadedEvent>();
    queue([event] { event->passing.set_value(); });
    return event;
  }

  void wait(const std::shared_ptr<Event>& event) override {
    queue([event] { event->synchronize(); });
  }

 private:
  void queue(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    work_.push_back(std::move(work));
    changed_.notify_one();
  }

  std::function<void()> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !work_.empty(); });
    std::function<void()> work = std::move(work_.front());
    work_.pop_front();
    return work;
  }

  void run() {
    while (const auto work = next()) work();
  }

  Key key_;
  uint64_t copies_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> work_;
  std::jthread thread_;
};

class ThreadedDevice final : public Device {
 public:
  explicit ThreadedDevice(Key key) : copy_(key.at(0)), compute_(key.at(1)) {}

  void select() override {
    const std::scoped_lock lock(mutex_);
    selectors_.insert(std::this_thread::get_id());
  }
  Stream& copy_stream() override { return copy_; }
  Stream& compute_stream() override { return compute_; }
  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    const std::scoped_lock lock(mutex_);
    if (!selectors_.contains(std::this_thread::get_id())) {
      throw std::logic_error("this thread has not selected the device");
    }
    return {new std::byte[bytes](), std::default_delete<std::byte[]>()};
  }

 private:
  std::mutex mutex_;
  std::set<std::thread::id> selectors_;
  ThreadedStream copy_;
  ThreadedStream compute_;
};

}  // namespace

std::unique_ptr<Device> make_threaded_device(uint64_t seed) {
  auto device = std::make_unique<ThreadedDevice>(Key().at(seed));
  device->select();
  return device;
}

}  // namespace drover::testing
