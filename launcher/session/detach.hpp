#pragma once

#include <functional>
#include <optional>

#include "base/fd.hpp"

namespace drover::launcher {

/// `launch -d`. The launcher goes on in a child, in a session of its own, and shares the terminal
/// with the parent until let_go().
class Detachment {
 public:
  /// Forks, so call it before any thread is started. In the parent it waits, passing signals on,
  /// and returns the code to exit with; it calls `waiting` every second meanwhile. In the child it
  /// returns none.
  std::optional<int> begin(const std::function<void()>& waiting = [] {});
  bool pending() const { return static_cast<bool>(parent_); }
  /// Gives up stdin, stdout and stderr, and lets the parent exit with 0.
  void let_go();

 private:
  Fd parent_;
};

}  // namespace drover::launcher
