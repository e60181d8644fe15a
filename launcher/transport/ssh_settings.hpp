#pragma once

// A host's SSH settings, as OpenSSH itself resolves them. libssh's own reader gets common
// configurations wrong.

#include <map>

#include "launcher/transport/transport.hpp"

namespace drover {

class SshSettings {
 public:
  /// `dump` is what `ssh -G` printed for `host`; `ssh` is that command without its arguments for
  /// the host.
  SshSettings(std::string_view dump, HostSpec host, std::vector<std::string> ssh);

  /// By ssh_config's name in lower case; empty if it is not set, or is "none".
  std::string value(const std::string& key) const;
  bool enabled(const std::string& key) const { return value(key) == "yes" || value(key) == "true"; }
  /// With "~" and %-tokens expanded.
  std::vector<std::string> paths(const std::string& key) const;
  std::vector<std::string> known_hosts_files(const std::string& key) const;
  /// The command whose stdin and stdout lead to the server; empty for a direct connection.
  std::vector<std::string> proxy() const;
  /// ssh with these options, up to and including the host.
  std::vector<std::string> command(const std::vector<std::string>& options) const;
  /// What the user would type to log in.
  std::string login_command() const;

 private:
  std::string expand(std::string_view text) const;

  std::multimap<std::string, std::string> values_;
  HostSpec host_;
  std::vector<std::string> ssh_;
};

Task<SshSettings> resolve_ssh_settings(Loop& loop, Access access, HostSpec host, Duration patience);

}  // namespace drover
