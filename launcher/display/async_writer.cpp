#include "launcher/display/async_writer.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace drover::launcher {
namespace {

constexpr size_t most_queued = mib;
constexpr size_t overhead = 128;

}  // namespace

struct AsyncWriter::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::pair<size_t, std::function<void()>>> queue;  ///< The first is under way.
  size_t bytes = 0;
  Instant since;
  std::function<void()> relieved;
  bool abandoned = false;

  void run() {
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [&] { return abandoned || !queue.empty(); });
      if (abandoned) return;
      const auto [size, write] = std::move(queue.front());
      lock.unlock();
      write();
      lock.lock();
      queue.pop_front();
      since = Clock::now();
      bytes -= size;
      if (!abandoned && bytes < most_queued && bytes + size >= most_queued) relieved();
      changed.notify_all();
    }
  }
};

AsyncWriter::AsyncWriter(std::function<void()> relieved) : state_(std::make_shared<State>()) {
  state_->relieved = std::move(relieved);
  std::thread([state = state_] { state->run(); }).detach();
}

AsyncWriter::~AsyncWriter() {
  const std::scoped_lock lock(state_->mutex);
  state_->abandoned = true;
  state_->changed.notify_all();
}

void AsyncWriter::post(size_t bytes, std::function<void()> write) {
  const std::scoped_lock lock(state_->mutex);
  if (state_->queue.empty()) state_->since = Clock::now();
  state_->queue.emplace_back(bytes + overhead, std::move(write));
  state_->bytes += bytes + overhead;
  state_->changed.notify_all();
}

bool AsyncWriter::congested() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->bytes >= most_queued;
}

Clock::duration AsyncWriter::stuck_for() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->queue.empty() ? 0s : Clock::now() - state_->since;
}

bool AsyncWriter::drain(Duration patience) const {
  std::unique_lock lock(state_->mutex);
  while (!state_->queue.empty() && Clock::now() < state_->since + patience) {
    state_->changed.wait_until(lock, state_->since + patience);
  }
  return state_->queue.empty();
}

}  // namespace drover::launcher
