#pragma once

#include <libssh/libssh.h>

#include "base/async.hpp"

namespace drover::launcher {

/// A non-blocking libssh session on the loop.
class SshSession : public std::enable_shared_from_this<SshSession> {
 public:
  SshSession(Loop& loop, Fd socket);
  SshSession(const SshSession&) = delete;
  SshSession& operator=(const SshSession&) = delete;
  ~SshSession();

  ssh_session get() const { return session_; }

  /// Call after the login. Until then, only libssh's own calls move packets.
  void established();
  /// Tries `done` again whenever packets have come or gone, until it returns true.
  /// False if the connection ended, or was silent for `patience`.
  Task<bool> until(std::function<bool()> done, Timeout patience = std::nullopt);
  /// Call after using libssh outside until().
  void poke();

  /// Why the connection ended.
  std::string error() const;
  bool is_open() const { return !closed_; }
  bool timed_out() const { return timed_out_; }
  void close();

 private:
  static Task<> watch(std::shared_ptr<SshSession> self, bool writing);

  Loop& loop_;
  Descriptor socket_;
  int library_fd_;
  ssh_session session_ = ssh_new();
  ssh_event event_ = nullptr;
  ssh_counter_struct packets_{};
  uint64_t packets_seen_ = 0;
  Signal changed_;
  bool reading_ = false;
  bool writing_ = false;
  bool closed_ = false;
  bool timed_out_ = false;
};

}  // namespace drover::launcher
