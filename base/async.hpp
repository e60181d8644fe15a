#pragma once

// The few pieces of Asio that the control processes build on. Each has one loop on one thread.

#include <asio/awaitable.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>

#include <functional>
#include <span>
#include <string>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace drover {

using Loop = asio::io_context;
template <class Result = void>
using Task = asio::awaitable<Result>;

/// Runs a task on the loop. An exception from it ends Loop::run.
void start(Loop& loop, Task<> task);
Task<> pause_for(Loop& loop, Clock::duration time);

/// Runs blocking `work` on a thread of its own, and rethrows what it throws. `work` must own all
/// that it uses, since it outlives a loop that stops.
Task<> off_loop(Loop& loop, std::function<void()> work);

/// A condition variable for tasks.
class Signal {
 public:
  explicit Signal(Loop& loop) : timer_(loop, Instant::max()) {}
  /// Suspends the task until the next notify().
  Task<> wait();
  void notify() { timer_.cancel(); }

 private:
  asio::steady_timer timer_;
};

/// Calls a function once, later, unless it is set again, cancelled or destroyed first.
class Alarm {
 public:
  explicit Alarm(Loop& loop) : timer_(loop) {}
  /// With no `time`, the alarm never goes off.
  void set(Timeout time, std::function<void()> action);
  void cancel() { action_.reset(); }

 private:
  asio::steady_timer timer_;
  std::shared_ptr<std::function<void()>> action_;
};

/// A pipe or socket on the loop.
class Descriptor {
 public:
  Descriptor(Loop& loop, Fd fd);

  int get() { return stream_.native_handle(); }
  /// Waits until the descriptor is ready. False once it is closed.
  Task<bool> readable() { return ready(false); }
  Task<bool> writable() { return ready(true); }
  /// Returns the bytes read: 0 at the end of the stream, after an error, and after close().
  Task<size_t> read(std::span<char> buffer);
  /// Reads without waiting, and returns the byte count; none at the end of the stream.
  std::optional<size_t> try_read(std::span<char> buffer);
  /// False if the other end, or this one, is closed.
  Task<bool> write(std::string_view bytes);
  void close();

 private:
  Task<bool> ready(bool writing);

  asio::posix::stream_descriptor stream_;
};

/// Lets a sender carry on without waiting for a stream. The sender bounds what it queues.
class Outbox {
 public:
  using Write = std::function<Task<bool>(std::string_view)>;

  explicit Outbox(Loop& loop) : changed_(loop) {}
  void send(std::string_view bytes);
  /// Makes drain() return once all that is queued is written.
  void finish();
  /// Writes what is queued, until finish() or a failed write. After that send() drops everything.
  Task<> drain(Write write);

 private:
  Signal changed_;
  std::string queued_;
  bool finished_ = false;
};

}  // namespace drover
