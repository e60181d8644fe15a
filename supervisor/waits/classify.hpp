#pragma once

// Infers what a thread waits for from what the kernel and Python show of it. When in doubt the
// answer is "nothing", since a job that is wrongly left running only gets a warning.

#include "protocol/waits.hpp"
#include "supervisor/waits/python_hook.hpp"
#include "supervisor/waits/threads.hpp"

namespace drover::supervisor {

struct ThreadEvidence {
  ThreadState::Call call = ThreadState::Call::unknown;
  bool timed = false;
  /// For a call on descriptors: `pipe` or `socket` if they all lead into the job.
  protocol::Wait descriptors = protocol::Wait::none;
  bool main = false;
  bool active = false;  ///< It has used the CPU, or read or written, since the last look.
  PythonThread python;  ///< No frames unless it has Drover's hook.

  // The fields below are about the thread's process.
  bool grouped = false;  ///< It is in a process group.
  /// The process holds a GPU or an RDMA device, or its process group uses no sockets.
  bool bypasses_sockets = false;
  bool any_active = false;  ///< Any of its threads is active.
  /// The process has a thread that Python does not know and that may go on by itself, or a
  /// connection to something outside the job.
  bool may_be_woken = false;
};

protocol::Wait classify(const ThreadEvidence& thread);
/// Whether the thread is one of the libraries' background threads that nothing ever waits for.
bool is_housekeeping(const PythonThread& thread);

}  // namespace drover::supervisor
