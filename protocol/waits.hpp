#pragma once

// What a supervisor sees of where the processes of a user's command wait. It is the evidence on
// which the launcher ends a job that hangs.

#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "protocol/endpoint.hpp"

namespace drover::protocol {

inline constexpr Duration inspection_interval = 5s;
/// How long a Python gets to tell its stacks.
inline constexpr Duration stack_patience = 4s;

/// What a thread waits for. Later values say more about a hang.
enum class Wait {
  /// The thread works, sleeps, or waits for something outside the job; or nothing shows what it
  /// does.
  none,
  /// The thread has used next to no CPU, and was caught between two waits: no evidence either way.
  waking,
  /// A collective whose traffic, over NVLink, RDMA or shared memory, no socket shows.
  unseen,
  // The waits below end only when something else in the job acts.
  child,
  pipe,
  request,  ///< A DGL server waits for its next request.
  lock,     ///< Or a condition, a thread or a future.
  queue,
  socket,
  message,  ///< c10d's send or recv.
  rpc,      ///< A DGL remote call.
  joining,  ///< The process group's rendezvous.
  collective,
};

constexpr bool depends_on_job(Wait wait) {
  return wait >= Wait::child;
}

/// One process of the operating system, within a planned process.
struct ProcessWait {
  size_t process = 0;
  Wait main = Wait::none;
  Wait others = Wait::child;      ///< The lowest Wait among its other threads.
  std::vector<Endpoint> awaited;  ///< The far ends of the TCP sockets on which its threads wait.
  bool connected = false;         ///< Over TCP, to a host of the job.

  // Only a Python with Drover's hook reports the fields below.
  std::vector<std::string> stack;  ///< Of the main thread, innermost first: "f (train.py:12)".
  int world_size = 0;              ///< Of its process group, if it has one.
  bool helper = false;             ///< Another Python has started it.
  bool exiting = false;            ///< Its program has ended, and it runs its exit handlers.
  std::string exception;           ///< The exception that ended its program.
};

/// A connection to a host of the job, on which data is sent again and again with no answer.
struct DeadLink {
  size_t process = 0;
  Endpoint local;
  Endpoint remote;
  auto operator<=>(const DeadLink&) const = default;
};

/// Somebody at another address than the job's, who holds a connection to a port of the process.
struct Stranger {
  size_t process = 0;
  std::string address;
  uint16_t port = 0;
};

/// Sent every inspection_interval, and in answer to Inspect.
struct Waits {
  static constexpr std::string_view tag = "waits";
  bool asked = false;
  /// Data has moved between the job's sockets since the last report, or the kernel does not tell.
  bool traffic = false;
  std::vector<DeadLink> dead_links;
  std::vector<Stranger> strangers;  ///< At most one for each planned process.

  // While there is traffic, the fields below are empty unless asked for or a Python has failed.
  std::vector<ProcessWait> processes;
  bool strays_active = false;       ///< Descendants of no known planned process, not all waiting.
  std::vector<Endpoint> endpoints;  ///< The near ends of the job's TCP connections.
};

}  // namespace drover::protocol
