#include "launcher/transport/ssh_settings.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace drover::launcher {
namespace {

std::string expand_home(std::string_view path) {
  if (!path.starts_with("~/")) return std::string(path);
  // OpenSSH goes by the password file, not by $HOME.
  std::vector<char> storage(16384);
  passwd account{};
  passwd* found = nullptr;
  getpwuid_r(getuid(), &account, storage.data(), storage.size(), &found);
  return strf("{}{}", found == nullptr ? "~" : account.pw_dir, path.substr(1));
}

std::vector<std::string> host_arguments(const HostSpec& host) {
  std::vector<std::string> arguments;
  if (!host.user.empty()) arguments = {"-l", host.user};
  if (host.port) arguments.insert(arguments.end(), {"-p", std::to_string(*host.port)});
  arguments.push_back(host.address);
  return arguments;
}

std::string find_ssh() {
  if (auto found = find_program("ssh", environment_variable("PATH").value_or("/usr/bin:/bin"))) {
    return *found;
  }
  if (auto found = find_program(DROVER_FALLBACK_SSH, "")) return *found;
  throw HostError::refusal("there is no ssh program in PATH to read the SSH configuration with",
                           "install OpenSSH's client on the launch machine");
}

}  // namespace

SshSettings::SshSettings(std::string_view dump, HostSpec host, std::vector<std::string> ssh)
    : host_(std::move(host)), ssh_(std::move(ssh)) {
  for (const std::string_view line : lines(dump)) {
    const size_t space = line.find(' ');
    if (space != std::string_view::npos && line.substr(space + 1) != "none") {
      values_.emplace(line.substr(0, space), line.substr(space + 1));
    }
  }
}

std::string SshSettings::value(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::vector<std::string> SshSettings::identity_files() const {
  std::vector<std::string> found;
  for (auto [entry, end] = values_.equal_range("identityfile"); entry != end; ++entry) {
    found.push_back(expand_home(entry->second));
  }
  return found;
}

std::vector<std::string> SshSettings::known_hosts_files() const {
  std::vector<std::string> files;
  const std::string line = value("userknownhostsfile") + " " + value("globalknownhostsfile");
  for (const std::string_view word : words(line)) files.push_back(expand_home(word));
  return files;
}

std::string SshSettings::known_name() const {
  if (values_.contains("hostkeyalias")) return value("hostkeyalias");
  return value("port") == "22" ? value("hostname")
                               : strf("[{}]:{}", value("hostname"), value("port"));
}

std::string SshSettings::jump_command(const std::vector<std::string>& options) const {
  const std::string jumps = value("proxyjump");
  if (jumps.empty()) return "";
  std::vector<std::string> argv;
  for (const std::string& word : ssh_) {
    std::string& escaped = argv.emplace_back();
    for (const char c : word) escaped.append(c == '%' ? 2 : 1, c);
  }
  argv.insert(argv.end(), options.begin(), options.end());
  argv.insert(argv.end(), {"-W", "[%h]:%p"});
  const size_t comma = jumps.rfind(',');
  if (comma != std::string::npos) argv.insert(argv.end(), {"-J", jumps.substr(0, comma)});
  // ssh prints the last jump as [USER@]HOST[:PORT], with an address in brackets.
  std::string_view last = std::string_view(jumps).substr(comma + 1);
  if (const size_t at = last.rfind('@'); at != std::string_view::npos) {
    argv.insert(argv.end(), {"-l", std::string(last.substr(0, at))});
    last.remove_prefix(at + 1);
  }
  if (const size_t colon = last.rfind(':'); colon != std::string_view::npos && last.back() != ']') {
    argv.insert(argv.end(), {"-p", std::string(last.substr(colon + 1))});
    last = last.substr(0, colon);
  }
  argv.emplace_back(last.starts_with('[') ? last.substr(1, last.size() - 2) : last);
  std::ranges::transform(argv, argv.begin(), shell_quote);
  return join(argv, " ");
}

std::vector<std::string> SshSettings::command(const std::vector<std::string>& options) const {
  std::vector<std::string> argv = ssh_;
  argv.insert(argv.end(), options.begin(), options.end());
  for (std::string& word : host_arguments(host_)) argv.push_back(std::move(word));
  return argv;
}

std::string SshSettings::login_command() const {
  std::vector<std::string> argv = command({});
  argv[0] = "ssh";
  std::ranges::transform(argv, argv.begin(), shell_quote);
  return join(argv, " ");
}

Task<SshSettings> resolve_ssh_settings(Loop& loop, Access access, HostSpec host,
                                       Duration patience) {
  std::vector<std::string> ssh{find_ssh()};
  if (!access.ssh_config.empty()) ssh.insert(ssh.end(), {"-F", access.ssh_config});
  const auto argv = SshSettings("", host, ssh).command({"-T", "-G"});
  const Answer answer = co_await query(loop, argv, patience);
  if (!answer.success()) {
    const auto said = lines(trim(answer.ending.errors));
    throw HostError::refusal(strf("ssh cannot read its configuration: {}",
                                  said.empty() ? "it gave no answer" : trim(said[0])),
                             "`ssh -G HOST` shows the same");
  }
  co_return SshSettings(answer.output, std::move(host), std::move(ssh));
}

Task<SshSettings> default_ssh_settings(SharedQueries& queries, Duration patience) {
  const std::vector<std::string> argv{find_ssh(), "-F", "/dev/null", "-T", "-G", "host"};
  const Answer answer = co_await queries.ask(argv, patience);
  co_return SshSettings(answer.output, {}, {});
}

}  // namespace drover::launcher
