#include "launcher/transport/plain_ssh.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.hpp"

namespace drover::launcher {
namespace {

bool may_differ(const std::string& key) {
  static const std::set<std::string> keys{
      // connect_with_libssh() follows these.
      "host", "hostname", "port", "user", "addressfamily", "connecttimeout", "hostkeyalias",
      "identityfile", "identitiesonly", "userknownhostsfile", "globalknownhostsfile",
      // These matter only once libssh has left the host to OpenSSH.
      "stricthostkeychecking", "hashknownhosts", "updatehostkeys", "batchmode",
      "passwordauthentication", "gssapiauthentication", "gssapidelegatecredentials",
      // These have no bearing on who is let in, or on a command without a terminal.
      "addkeystoagent", "compression", "forwardagent", "forwardx11", "forwardx11trusted",
      "loglevel", "sendenv", "serveralivecountmax", "serveraliveinterval", "tcpkeepalive",
      "visualhostkey", "localforward", "remoteforward", "dynamicforward"};
  return keys.contains(key);
}

/// libssh rejects names that OpenSSH takes.
bool is_plain_name(std::string_view name) {
  return std::ranges::all_of(
      name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-'; });
}

bool is_plain_path(std::string_view path) {
  return path.starts_with('/') && path.find_first_of("%$") == std::string_view::npos;
}

bool is_plain_identity(const std::string& path) {
  if (!is_plain_path(path) || path_exists(path + "-cert.pub")) return false;
  // OpenSSH ignores a key that others can read.
  std::error_code absent;
  const fs::perms rights = fs::status(path, absent).permissions();
  return absent || (rights & (fs::perms::group_all | fs::perms::others_all)) == fs::perms::none;
}

}  // namespace

bool is_plain(const SshSettings& settings, const SshSettings& defaults) {
  const auto agrees = [&](const auto& entry) {
    return may_differ(entry.first) || settings.value(entry.first) == defaults.value(entry.first);
  };
  return std::ranges::all_of(settings.all(), agrees) &&
         std::ranges::all_of(defaults.all(), agrees) && !environment_variable("SSH_AUTH_SOCK") &&
         is_plain_name(settings.value("hostname")) &&
         is_plain_name(settings.value("hostkeyalias")) &&
         std::ranges::all_of(settings.identity_files(), is_plain_identity) &&
         std::ranges::all_of(settings.known_hosts_files(), is_plain_path);
}

}  // namespace drover::launcher
