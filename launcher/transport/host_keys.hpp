#pragma once

#include <libssh/libssh.h>

#include "launcher/transport/ssh_settings.hpp"

namespace drover {

/// The user's and the system's known_hosts files, for one connection.
class HostKeys {
 public:
  /// With `accept_new`, an unknown key is recorded whatever the settings say.
  HostKeys(const SshSettings& settings, bool accept_new);

  /// Before connecting, so that the server is asked for a kind of key that is on file.
  void offer(ssh_session session) const;
  /// Throws HostError, with the remedy, unless the server's key is to be trusted.
  void verify(ssh_session session) const;

 private:
  void record(ssh_session session) const;

  const SshSettings& settings_;
  bool accept_new_;
  std::string name_;  ///< As known_hosts spells it.
  std::vector<std::string> user_files_;
  std::string text_;
  Fd merged_;  ///< libssh reads one file, where OpenSSH reads any number.
};

}  // namespace drover
