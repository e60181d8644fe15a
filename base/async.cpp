#include "base/async.hpp"

#include <asio/as_tuple.hpp>
#include <asio/co_spawn.hpp>
#include <asio/use_awaitable.hpp>
#include <poll.h>
#include <unistd.h>

#include <future>
#include <thread>

namespace drover {
namespace {

constexpr auto without_throwing = asio::as_tuple(asio::use_awaitable);

}  // namespace

void start(Loop& loop, Task<> task) {
  asio::co_spawn(loop, std::move(task), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
}

Task<> pause_for(Loop& loop, Clock::duration time) {
  asio::steady_timer timer(loop, time);
  co_await timer.async_wait(without_throwing);
}

Task<> off_loop(Loop& loop, std::function<void()> work) {
  Pipe pipe = make_pipe();
  Descriptor ended(loop, std::move(pipe.reader));
  std::packaged_task<void()> task(std::move(work));
  std::future<void> outcome = task.get_future();
  std::thread([task = std::move(task), held = std::move(pipe.writer)]() mutable {
    task();
  }).detach();
  std::array<char, 1> nothing{};
  co_await ended.read(nothing);
  outcome.get();
}

Task<> Signal::wait() {
  co_await timer_.async_wait(without_throwing);
}

void Alarm::set(Timeout time, std::function<void()> action) {
  cancel();
  if (!time) return;
  action_ = std::make_shared<std::function<void()>>(std::move(action));
  timer_.expires_after(*time);
  // A timer that has already expired cannot be cancelled, but its action can be taken away.
  timer_.async_wait([weak = std::weak_ptr(action_)](asio::error_code) {
    if (const auto due = weak.lock()) (*due)();
  });
}

Descriptor::Descriptor(Loop& loop, Fd fd) : stream_(loop, fd.release()) {
  stream_.non_blocking(true);
}

Task<bool> Descriptor::ready(bool writing) {
  using Kind = asio::posix::descriptor_base;
  for (;;) {
    const auto [error] =
        co_await stream_.async_wait(writing ? Kind::wait_write : Kind::wait_read, without_throwing);
    if (error || !stream_.is_open()) co_return false;
    // Asio may pass on an event that was meant for a descriptor which has since been closed.
    pollfd state{.fd = get(), .events = static_cast<short>(writing ? POLLOUT : POLLIN)};
    if (poll(&state, 1, 0) > 0) co_return true;
  }
}

Task<size_t> Descriptor::read(std::span<char> buffer) {
  const auto [error, count] = co_await stream_.async_read_some(
      asio::buffer(buffer.data(), buffer.size()), without_throwing);
  co_return count;
}

std::optional<size_t> Descriptor::try_read(std::span<char> buffer) {
  const ssize_t count = ::read(get(), buffer.data(), buffer.size());
  if (count > 0) return static_cast<size_t>(count);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

Task<bool> Descriptor::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto [error, count] =
        co_await stream_.async_write_some(asio::buffer(bytes), without_throwing);
    if (error) co_return false;
    bytes.remove_prefix(count);
  }
  co_return true;
}

void Descriptor::close() {
  if (stream_.is_open()) stream_.close();
}

void Outbox::send(std::string_view bytes) {
  if (finished_) return;
  queued_ += bytes;
  changed_.notify();
}

void Outbox::finish() {
  finished_ = true;
  changed_.notify();
}

Task<> Outbox::drain(Write write) {
  std::string writing;
  while (!finished_ || !queued_.empty()) {
    if (queued_.empty()) {
      co_await changed_.wait();
      continue;
    }
    writing.clear();
    writing.swap(queued_);
    if (!co_await write(writing)) {
      finished_ = true;
      queued_.clear();
    }
  }
}

}  // namespace drover
