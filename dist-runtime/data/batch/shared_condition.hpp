#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>

namespace drover::data {

/// A condition variable that works between processes, which std::atomic's wait does not.
class SharedCondition {
 public:
  template <class Condition>
  void wait_until(Condition holds) {
    for (uint32_t seen = notifications_; !holds(); seen = notifications_) {
      syscall(SYS_futex, &notifications_, FUTEX_WAIT, seen, nullptr, nullptr, 0);
    }
  }

  void notify_all() {
    ++notifications_;
    syscall(SYS_futex, &notifications_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }

 private:
  std::atomic<uint32_t> notifications_;
};

}  // namespace drover::data
