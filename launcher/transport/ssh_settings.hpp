#pragma once

// A host's SSH settings, as OpenSSH itself resolves them. libssh's own reader gets common
// configurations wrong.

#include <map>

#include "launcher/transport/queries.hpp"

namespace drover::launcher {

class SshSettings {
 public:
  /// `dump` is what `ssh -G` printed for `host`; `ssh` is that command without its arguments for
  /// the host.
  SshSettings(std::string_view dump, HostSpec host, std::vector<std::string> ssh);

  /// The settings by their ssh_config names in lower case, without those that are "none".
  const std::multimap<std::string, std::string>& all() const { return values_; }
  /// Empty if the key is not set.
  std::string value(const std::string& key) const;
  bool enabled(const std::string& key) const { return value(key) == "yes" || value(key) == "true"; }
  /// With "~/" expanded.
  std::vector<std::string> identity_files() const;
  /// The user's files, and then the system's. A path with a space comes in pieces.
  std::vector<std::string> known_hosts_files() const;
  /// The host as known_hosts spells it.
  std::string known_name() const;

  /// ssh with these options, up to and including the host.
  std::vector<std::string> command(const std::vector<std::string>& options) const;
  /// A ProxyCommand that does what the ProxyJump does, with these options; empty if there is none.
  std::string jump_command(const std::vector<std::string>& options) const;
  /// What the user would type to log in.
  std::string login_command() const;

 private:
  std::multimap<std::string, std::string> values_;
  HostSpec host_;
  std::vector<std::string> ssh_;
};

Task<SshSettings> resolve_ssh_settings(Loop& loop, Access access, HostSpec host, Duration patience);
/// What this machine's ssh does with no configuration at all.
Task<SshSettings> default_ssh_settings(SharedQueries& queries, Duration patience);

}  // namespace drover::launcher
