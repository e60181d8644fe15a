#pragma once

// What the kernel shows of a thread. The supervisor is its ancestor, so Yama's usual setting lets
// it look.

#include "base/procfs.hpp"

namespace drover::supervisor {

struct ThreadState {
  /// The kind of system call that the thread is blocked in.
  enum class Call {
    unknown,  ///< The kernel does not tell.
    running,
    other,  ///< Such as a timer, a disk, a stop or an event loop.
    child,
    futex,
    descriptors,
  };
  Call call = Call::unknown;
  /// What the descriptors that it waits on refer to, as in "pipe:[123]".
  std::vector<std::string> files;
  bool timed = false;  ///< The call has a timeout.
  bool on_disk = false;
  double cpu_seconds = 0;
  uint64_t io_bytes = 0;
};

std::vector<pid_t> list_threads(pid_t pid);
ThreadState read_thread(pid_t pid, pid_t tid);

}  // namespace drover::supervisor
