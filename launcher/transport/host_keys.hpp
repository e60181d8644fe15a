#pragma once

#include <libssh/libssh.h>

#include "launcher/transport/ssh_settings.hpp"

namespace drover::launcher {

/// The user's and the system's known_hosts files, for libssh.
class HostKeys {
 public:
  explicit HostKeys(const SshSettings& settings);

  /// False if the files revoke a key, name an authority or negate a pattern, which libssh would not
  /// heed as OpenSSH does.
  bool are_plain() const { return plain_; }
  /// Call before connecting, so that the server is asked for a kind of key that is on file.
  void offer(ssh_session session) const;

 private:
  const SshSettings& settings_;
  bool plain_ = true;
  Fd merged_;  ///< libssh reads one file, where OpenSSH reads any number.
};

}  // namespace drover::launcher
