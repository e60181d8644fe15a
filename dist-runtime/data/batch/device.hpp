#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace drover::data {

/// A point in a stream's work.
class Event {
 public:
  virtual ~Event() = default;
  /// Blocks the calling thread until the stream has passed it.
  virtual void synchronize() = 0;
};

/// A queue of work that runs in order, and later than it is queued.
class Stream {
 public:
  virtual ~Stream() = default;
  virtual void copy(std::byte* to_device, std::span<const std::byte> from_host) = 0;
  virtual std::shared_ptr<Event> record() = 0;
  /// Makes the work that is queued after this call wait for `event`.
  virtual void wait(const std::shared_ptr<Event>& event) = 0;
};

/// An accelerator, as far as the batch pipeline needs to know it.
class Device {
 public:
  virtual ~Device() = default;
  /// Every thread calls this before it uses the device.
  virtual void select() = 0;
  virtual Stream& copy_stream() = 0;
  virtual Stream& compute_stream() = 0;
  /// Device memory, aligned as a batch needs.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  /// While the result lives, copies from this host memory run without the host.
  [[nodiscard]] virtual std::shared_ptr<void> pin(std::span<std::byte> /*memory*/) { return {}; }
};

}  // namespace drover::data
