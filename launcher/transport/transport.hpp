#pragma once

// A transport does one thing: it opens a byte stream to a program on a host.

#include <memory>

#include "base/async.hpp"
#include "base/error.hpp"
#include "launcher/config/config.hpp"
#include "protocol/cause.hpp"

namespace drover::launcher {

/// A failure that comes with its remedy.
class HostError : public Error {
 public:
  HostError(protocol::Cause why, const std::string& message, std::string remedy)
      : Error(message), cause(why), advice(std::move(remedy)) {}

  /// A refused host key or login. Trying again would not help, and might lock the account.
  static HostError refusal(const std::string& message, std::string remedy) {
    HostError error(protocol::Cause::unreachable, message, std::move(remedy));
    error.transient = false;
    return error;
  }

  protocol::Cause cause;
  std::string advice;
  bool transient = cause == protocol::Cause::unreachable || cause == protocol::Cause::signal;
};

/// How a program ended.
struct Ending {
  std::optional<ExitStatus> status;  ///< None if the connection broke first.
  std::string errors;                ///< The last of its stderr, or why the connection broke.
};

/// A program's stdin and stdout. One task may read while another writes.
class ProgramStream {
 public:
  virtual ~ProgramStream() = default;

  /// 0 at the end of the stream.
  virtual Task<size_t> read(std::span<char> buffer) = 0;
  /// False if the program or the connection is gone.
  virtual Task<bool> write(std::string_view bytes) = 0;
  virtual void end_input() = 0;
  /// Call once read() has returned 0.
  virtual Task<Ending> wait() = 0;
};

class Connection {
 public:
  virtual ~Connection() = default;

  /// Runs a script in `sh`. So that it passes through any login shell, it is one line with no
  /// single quote, backslash or "!"; anything else travels on its stdin.
  virtual Task<std::shared_ptr<ProgramStream>> open(std::string script) = 0;
  /// Ends the connection's streams, and every wait on them.
  virtual void close() = 0;

  /// The hosts whose keys connecting has added to known_hosts, as in "'gpu1' (ED25519)".
  std::vector<std::string> new_keys;
};

class SharedQueries;

/// Throws HostError. `patience` is for each wait on the network.
Task<std::shared_ptr<Connection>> connect(Loop& loop, SharedQueries& queries, Access access,
                                          HostSpec host, Duration patience);

/// Whether connecting may ask the user something on the terminal.
bool may_prompt(const Access& access);
/// Whether the hosts were a scheduler's allocation that is over, so that the scheduler ends every
/// process on them.
Task<bool> swept_by_scheduler(Loop& loop, Access access);

}  // namespace drover::launcher
