#include "launcher/transport/host_keys.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/text.hpp"

namespace drover {
namespace {

using LibraryText = std::unique_ptr<char, void (*)(char*)>;

std::string server_key_text(ssh_session session) {
  ssh_key key = nullptr;
  char* text = nullptr;
  if (ssh_get_server_publickey(session, &key) == SSH_OK) ssh_pki_export_pubkey_base64(key, &text);
  ssh_key_free(key);
  const LibraryText owned(text, ssh_string_free_char);
  return text == nullptr ? "" : text;
}

[[noreturn]] void refuse(const std::string& why, const std::string& advice) {
  throw HostError(Cause::unreachable, why, advice);
}

}  // namespace

HostKeys::HostKeys(const SshSettings& settings, bool accept_new)
    : settings_(settings),
      accept_new_(accept_new),
      name_(settings.value("hostkeyalias")),
      user_files_(settings.known_hosts_files("userknownhostsfile")),
      merged_(make_memfd("drover-known-hosts")) {
  if (name_.empty()) {
    const std::string port = settings.value("port");
    name_ = port == "22" ? settings.value("hostname")
                         : strf("[{}]:{}", settings.value("hostname"), port);
  }
  for (const auto& files : {user_files_, settings.known_hosts_files("globalknownhostsfile")}) {
    for (const std::string& file : files) {
      text_ += decode_text(try_read_file(file).value_or("")) + "\n";
    }
  }
  // libssh gives up on a whole file at a line that it cannot parse.
  std::string usable;
  for (const std::string_view line : lines(text_)) {
    const auto fields = words(line);
    if (fields.size() >= 3 &&
        ssh_key_type_from_name(std::string(fields[1]).c_str()) != SSH_KEYTYPE_UNKNOWN) {
      usable += strf("{} {} {}\n", fields[0], fields[1], fields[2]);
    }
  }
  write_all(merged_.get(), usable, "known hosts");
}

void HostKeys::offer(ssh_session session) const {
  const std::string alias = settings_.value("hostkeyalias");
  ssh_options_set(session, SSH_OPTIONS_HOST,
                  (alias.empty() ? settings_.value("hostname") : alias).c_str());
  ssh_options_set(session, SSH_OPTIONS_PORT_STR,
                  alias.empty() ? settings_.value("port").c_str() : "22");
  ssh_options_set(session, SSH_OPTIONS_KNOWNHOSTS, strf("/proc/self/fd/{}", merged_.get()).c_str());
  ssh_options_set(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
}

void HostKeys::verify(ssh_session session) const {
  const std::string key = server_key_text(session);
  if (std::ranges::any_of(lines(text_), [&](std::string_view line) {
        return trim(line).starts_with("@revoked") && contains(line, key);
      })) {
    refuse("its host key is marked as revoked in known_hosts", "ask the host's administrator");
  }
  const std::string file = user_files_.empty() ? "" : " -f " + shell_quote(user_files_[0]);
  const std::string policy = settings_.value("stricthostkeychecking");
  switch (ssh_session_is_known_server(session)) {
    case SSH_KNOWN_HOSTS_OK:
      return;
    case SSH_KNOWN_HOSTS_CHANGED:
    case SSH_KNOWN_HOSTS_OTHER:
      refuse("its host key has changed, so it may not be the host that it claims to be",
             strf("if the change is expected: ssh-keygen -R {}{}; then log in once with `{}`",
                  shell_quote(name_), file, settings_.login_command()));
    case SSH_KNOWN_HOSTS_ERROR:
      refuse(strf("its host key cannot be checked: {}", ssh_get_error(session)),
             "check your known_hosts files");
    default:
      if (accept_new_ || policy == "accept-new" || policy == "false" || policy == "no") {
        return record(session);
      }
      refuse("its host key is not in known_hosts",
             strf("log in once with `{}` and check the fingerprint, or set `StrictHostKeyChecking "
                  "accept-new` in the SSH configuration",
                  settings_.login_command()));
  }
}

void HostKeys::record(ssh_session session) const {
  char* entry = nullptr;
  if (user_files_.empty() || ssh_session_export_known_hosts_entry(session, &entry) != SSH_OK) {
    return;
  }
  const LibraryText owned(entry, ssh_string_free_char);
  const std::string& path = user_files_[0];
  const std::string before = try_read_file(path).value_or("");
  try {
    if (!path_exists(fs::path(path).parent_path())) {
      make_private_directory(fs::path(path).parent_path());
    }
    write_all(open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0600).get(),
              strf("{}{}", before.empty() || before.ends_with('\n') ? "" : "\n", entry), path);
  } catch (const Error&) {
    return;  // OpenSSH goes on too.
  }
}

}  // namespace drover
