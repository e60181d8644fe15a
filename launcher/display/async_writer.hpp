#pragma once

#include <functional>
#include <memory>

#include "base/units.hpp"

namespace drover::launcher {

/// A thread for writes that may block, so that no disk, pipe or terminal can hold up the loop.
/// Writes happen in order. Callers bound the queue by watching congested().
class AsyncWriter {
 public:
  /// `relieved` is called on the writer's thread when congestion ends.
  explicit AsyncWriter(std::function<void()> relieved);
  AsyncWriter(const AsyncWriter&) = delete;
  AsyncWriter& operator=(const AsyncWriter&) = delete;
  /// Abandons queued writes. A write that is under way must own whatever it uses.
  ~AsyncWriter();

  void post(size_t bytes, std::function<void()> write);
  bool congested() const;
  /// How long the current write has been going on.
  Clock::duration stuck_for() const;
  /// Waits until all is written (true), or one write has taken `patience` (false).
  bool drain(Duration patience) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace drover::launcher
