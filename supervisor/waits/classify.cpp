#include "supervisor/waits/classify.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace drover::supervisor {
namespace {

using Call = ThreadState::Call;
using Phrases = std::initializer_list<std::string_view>;

/// Whether one of the innermost `depth` frames has one of the phrases.
bool within(const PythonThread& thread, size_t depth, Phrases phrases) {
  const auto frames = std::span(thread.frames).first(std::min(depth, thread.frames.size()));
  return std::ranges::any_of(frames, [&](const std::string& frame) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return contains(frame, phrase); });
  });
}

/// The waits of DGL and c10d. Some only ever wait, so the CPU that they use is spinning.
protocol::Wait library_wait(const ThreadEvidence& thread) {
  const PythonThread& python = thread.python;
  const bool idle = !thread.active;
  if (within(python, 1, {"recv_rpc_message ("})) {
    return within(python, 2, {"recv_request ("}) ? protocol::Wait::request : protocol::Wait::rpc;
  }
  if (idle && within(python, 1, {"dgl/distributed/rpc.py"})) return protocol::Wait::rpc;
  if (idle && within(python, 1, {"torch/distributed/rendezvous.py"}))
    return protocol::Wait::joining;
  if (python.polls_work)
    return thread.bypasses_sockets ? protocol::Wait::unseen : protocol::Wait::message;

  const bool in_c10d = within(python, 1, {"distributed_c10d.py"});
  // DDP's collectives have no frame of their own, and are told from its compute by the CPU.
  const bool in_ddp =
      thread.grouped && thread.call == Call::futex && !thread.timed &&
      within(python, 1,
             {"torch/autograd/", "nn/parallel/distributed.py", "torch/distributed/utils.py"});
  if (!(in_c10d && (idle || python.called == "wait")) && !(in_ddp && idle))
    return protocol::Wait::none;
  if (!thread.grouped) return protocol::Wait::joining;
  if (thread.bypasses_sockets) return protocol::Wait::unseen;
  return within(python, 1, {"recv (", "send ("}) ? protocol::Wait::message
                                                 : protocol::Wait::collective;
}

protocol::Wait futex_wait(const ThreadEvidence& thread) {
  const PythonThread& python = thread.python;
  if (within(python, 1, {"multiprocessing/queues.py"})) return protocol::Wait::queue;
  const bool in_python_lock = within(python, 1, {"/threading.py", "/synchronize.py"});
  const bool on_queue = within(python, 2, {"/queue.py"});
  const bool on_work = thread.grouped && python.called == "wait" && !in_python_lock;
  // An event that is awaited for a time is a common way to sleep.
  if (thread.timed && !on_queue && !on_work) return protocol::Wait::none;
  // Native code may wait for its own threads, for a device, or for a server's reply.
  const bool native = !in_python_lock && python.called != "acquire" && python.called != "get";
  if (native && thread.bypasses_sockets)
    return on_work ? protocol::Wait::unseen : protocol::Wait::none;
  if (native && !on_work && thread.may_be_woken) return protocol::Wait::none;
  if (thread.any_active && (thread.main || native)) return protocol::Wait::none;
  return on_queue ? protocol::Wait::queue : protocol::Wait::lock;
}

}  // namespace

protocol::Wait classify(const ThreadEvidence& thread) {
  if (const protocol::Wait wait = library_wait(thread); wait != protocol::Wait::none) return wait;
  if (thread.python.polls_queue) return protocol::Wait::queue;
  if (thread.active || (thread.timed && thread.python.looks_outside)) return protocol::Wait::none;
  switch (thread.call) {
    case Call::running:
      return protocol::Wait::waking;
    case Call::child:
      return protocol::Wait::child;
    case Call::futex:
      return futex_wait(thread);
    case Call::descriptors:
      return thread.descriptors == protocol::Wait::pipe &&
                     within(thread.python, 6, {"multiprocessing/queues.py"})
                 ? protocol::Wait::queue
                 : thread.descriptors;
    default:
      return protocol::Wait::none;
  }
}

bool is_housekeeping(const PythonThread& thread) {
  return within(thread, thread.frames.size(),
                {"tqdm/_monitor.py", "multiprocessing/resource_sharer.py", "event_file_writer.py"});
}

}  // namespace drover::supervisor
