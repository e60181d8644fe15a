#include "launcher/transport/ssh_settings.hpp"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "launcher/transport/subprocess.hpp"

namespace drover {
namespace {

/// OpenSSH goes by the password file, not by $HOME.
passwd own_account(std::vector<char>& storage) {
  storage.resize(16384);
  passwd account{};
  passwd* found = nullptr;
  if (getpwuid_r(getuid(), &account, storage.data(), storage.size(), &found) != 0 ||
      found == nullptr) {
    account.pw_dir = account.pw_name = storage.data();
    storage[0] = '\0';
  }
  return account;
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
  throw HostError(Cause::unreachable,
                  "there is no ssh program in PATH to read the SSH configuration with",
                  "install OpenSSH's client on the launch machine");
}

}  // namespace

SshSettings::SshSettings(std::string_view dump, HostSpec host, std::vector<std::string> ssh)
    : host_(std::move(host)), ssh_(std::move(ssh)) {
  for (const std::string_view line : lines(dump)) {
    const size_t space = line.find(' ');
    if (space != std::string_view::npos) {
      values_.emplace(line.substr(0, space), line.substr(space + 1));
    }
  }
}

std::string SshSettings::value(const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() || found->second == "none" ? "" : found->second;
}

std::string SshSettings::expand(std::string_view text) const {
  std::vector<char> storage;
  const passwd account = own_account(storage);
  const std::string alias = value("hostkeyalias");
  const std::map<char, std::string> tokens = {{'%', "%"},
                                              {'d', account.pw_dir},
                                              {'h', value("hostname")},
                                              {'i', std::to_string(getuid())},
                                              {'k', alias.empty() ? host_.address : alias},
                                              {'l', host_name()},
                                              {'L', host_name().substr(0, host_name().find('.'))},
                                              {'n', host_.address},
                                              {'p', value("port")},
                                              {'r', value("user")},
                                              {'u', account.pw_name}};
  std::string expanded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at == 0 && text.starts_with("~/")) {
      expanded = account.pw_dir;
    } else if (text[at] == '%' && at + 1 < text.size() && tokens.contains(text[at + 1])) {
      expanded += tokens.at(text[++at]);
    } else {
      expanded += text[at];
    }
  }
  return expanded;
}

std::vector<std::string> SshSettings::paths(const std::string& key) const {
  std::vector<std::string> found;
  for (auto [entry, end] = values_.equal_range(key); entry != end; ++entry) {
    if (entry->second != "none") found.push_back(expand(entry->second));
  }
  return found;
}

std::vector<std::string> SshSettings::known_hosts_files(const std::string& key) const {
  // They are printed on one line without quotes, so a word that starts no path continues one.
  std::vector<std::string> files;
  const std::string line = value(key);
  for (const std::string_view word : words(line)) {
    if (files.empty() || word.starts_with('/') || word.starts_with("~/")) {
      files.push_back(expand(word));
    } else {
      files.back() += " " + expand(word);
    }
  }
  return files;
}

std::vector<std::string> SshSettings::proxy() const {
  if (const std::string command = value("proxycommand"); !command.empty()) {
    return {"/bin/sh", "-c", "exec " + expand(command)};
  }
  const std::string jumps = expand(value("proxyjump"));
  if (jumps.empty()) return {};
  std::vector<std::string> argv = ssh_;
  argv.insert(argv.end(),
              {"-o", "BatchMode=yes", "-W", strf("[{}]:{}", value("hostname"), value("port"))});
  const size_t comma = jumps.rfind(',');
  if (comma != std::string::npos) argv.insert(argv.end(), {"-J", jumps.substr(0, comma)});
  for (std::string& word : host_arguments(parse_hosts(jumps.substr(comma + 1)).at(0))) {
    argv.push_back(std::move(word));
  }
  return argv;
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
  Spawn request{.argv = ssh, .new_session = true, .die_with_parent = true};
  request.argv.insert(request.argv.end(), {"-T", "-G"});
  for (std::string& word : host_arguments(host)) request.argv.push_back(std::move(word));

  Subprocess program(loop, request);
  Alarm deadline(loop);
  deadline.set(patience, [&] { program.close(); });
  const std::string dump = co_await read_all(program);
  const Ending ending = co_await program.wait();
  if (!ending.status || !ending.status->success()) {
    const auto said = lines(trim(ending.errors));
    throw HostError(Cause::unreachable,
                    strf("ssh cannot read its configuration: {}",
                         said.empty() ? "it gave no answer" : trim(said[0])),
                    "`ssh -G HOST` shows the same");
  }
  co_return SshSettings(dump, std::move(host), std::move(ssh));
}

}  // namespace drover
