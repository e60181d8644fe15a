#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>

namespace drover {

/// A condition variable that works between processes, which std::atomic's wait does not.
class Bell {
 public:
  template <class Condition>
  void wait_until(Condition holds) {
    for (uint32_t seen = rings_; !holds(); seen = rings_) {
      syscall(SYS_futex, &rings_, FUTEX_WAIT, seen, nullptr, nullptr, 0);
    }
  }

  void ring() {
    ++rings_;
    syscall(SYS_futex, &rings_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  }

 private:
  std::atomic<uint32_t> rings_;
};

}  // namespace drover
