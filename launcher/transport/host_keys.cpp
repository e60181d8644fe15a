#include "launcher/transport/host_keys.hpp"

#include "base/text.hpp"

namespace drover::launcher {

HostKeys::HostKeys(const SshSettings& settings)
    : settings_(settings), merged_(make_memfd("drover-known-hosts")) {
  std::string usable;
  for (const std::string& file : settings.known_hosts_files()) {
    const std::string text = try_read_file(file).value_or("");
    for (const std::string_view line : lines(text)) {
      const auto fields = words(line);
      if (fields.size() < 3 || fields[0].starts_with('#')) continue;
      plain_ &= !fields[0].starts_with('@') && !contains(fields[0], "!");
      // libssh gives up on a whole file at a line that it cannot parse.
      if (ssh_key_type_from_name(std::string(fields[1]).c_str()) != SSH_KEYTYPE_UNKNOWN) {
        usable += strf("{} {} {}\n", fields[0], fields[1], fields[2]);
      }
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

}  // namespace drover::launcher
