// The `openssh` transport: the system's ssh, with one master connection a host that the streams
// share. The `ssh` transport comes here too, for every host whose settings are not plain.

#include <array>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/transport/subprocess.hpp"
#include "launcher/transport/transports.hpp"

namespace drover::launcher {
namespace {

using Words = std::vector<std::string>;
constexpr std::string_view welcome = "drover-is-connected";

/// The first ssh to a host, and a private directory for its socket. Neither outlasts a launcher
/// that is killed: ssh runs `cat` there, which ends when its input does, and so does the janitor.
struct Master {
  explicit Master(Loop& loop)
      : janitor(loop, {.argv = {"/bin/sh", "-c", R"(read -r _; exec rm -rf "$0")", directory},
                       .new_session = true}) {
    make_private_directory(directory);
  }
  Master(const Master&) = delete;
  Master& operator=(const Master&) = delete;
  ~Master() {
    if (program) program->terminate();
    remove_tree(directory);
    janitor.terminate();
  }

  fs::path directory =
      fs::path("/tmp") / ("drover-ssh-" + random_hex(12));  // A socket's path must be short.
  Subprocess janitor;
  std::unique_ptr<Subprocess> program;
};

/// Without a master connection of our own, ssh goes through the user's.
Words common_options(const SshSettings& settings, const Access& access, const Master* master,
                     Duration patience) {
  Words options{"-T", "-x"};
  const auto add = [&](const std::string& option) {
    options.insert(options.end(), {"-o", option});
  };
  for (const char* option : {"RemoteCommand=none", "ClearAllForwardings=yes", "LogLevel=INFO"}) {
    add(option);
  }
  // Only an ssh that knows these options can have them set.
  if (settings.enabled("stdinnull")) add("StdinNull=no");
  if (settings.enabled("forkafterauthentication")) add("ForkAfterAuthentication=no");
  if (access.transport == Transport::ssh) add("ForwardAgent=no");
  if (!may_prompt(access)) add("BatchMode=yes");
  if (settings.value("connecttimeout").empty()) add(strf("ConnectTimeout={}", patience / 1s));
  // "no" would let a changed key through.
  if (access.accept_new_host_keys || settings.value("stricthostkeychecking") == "false") {
    add("StrictHostKeyChecking=accept-new");
  }
  // No ssh of ours may become a master on the user's path: other jobs would come to depend on it.
  if (const std::string jump = settings.jump_command({"-o", "ControlMaster=no"}); !jump.empty()) {
    add("ProxyCommand=" + jump);
  }
  add(master == nullptr ? "ControlMaster=no" : "ControlMaster=auto");
  if (master != nullptr) {
    add("ControlPersist=no");
    add("ControlPath=" + (master->directory / "socket").string());
  }
  return options;
}

/// Whether a busy sshd dropped the connection before the login.
bool tells_of_drop(std::string_view errors) {
  // A proxy that says why it failed was not dropped, though the connection through it is closed.
  return !contains(errors, "open failed") && !contains(errors, "connect to host") &&
         (contains(errors, "_exchange_identification") ||
          contains(errors, "Connection closed by") || contains(errors, "Connection reset by"));
}

/// The error, if ssh or a jump's ssh refused a host key or was refused the login.
std::optional<HostError> find_refusal(const SshSettings& settings, const std::string& errors) {
  const auto said = lines(trim(errors));
  const auto line_with = [&](std::string_view phrase) {
    const auto line = std::ranges::find_if(said, [&](auto text) { return contains(text, phrase); });
    return line == said.end() ? std::string_view() : trim(*line);
  };
  if (contains(errors, "REVOKED HOST KEY") || contains(errors, "revoked by file")) {
    return HostError::refusal("its host key is revoked", "ask the host's administrator");
  }
  if (contains(errors, "IDENTIFICATION HAS CHANGED")) {
    const std::string_view offending = line_with("Offending");
    const std::string_view place = offending.substr(0, offending.rfind(':'));
    const size_t path = place.find(" in ");
    return HostError::refusal(
        "its host key has changed, so it may not be the host that it claims to be",
        strf("if the change is expected: ssh-keygen -R {}{}; then log in once with `{}`",
             shell_quote(settings.known_name()),
             path == std::string_view::npos ? "" : " -f " + shell_quote(place.substr(path + 4)),
             settings.login_command()));
  }
  if (const auto line = line_with("Host key verification failed"); !line.empty()) {
    return HostError::refusal(
        strf("its host key is not in known_hosts{} (ssh: {})",
             settings.value("proxyjump").empty() ? "" : ", or its jump host's is not", line),
        strf("log in once with `{}` and check the fingerprint, or set `StrictHostKeyChecking "
             "accept-new` in the SSH configuration",
             settings.login_command()));
  }
  for (const char* phrase : {"Permission denied (", "Too many authentication failures"}) {
    if (const auto line = line_with(phrase); !line.empty()) {
      return login_refused(settings, strf("no key was accepted (ssh: {})", line));
    }
  }
  return std::nullopt;
}

/// The last line that is more than the echo of a proxy's failure.
std::string_view last_reason(std::string_view errors) {
  auto said = lines(trim(errors));
  while (said.size() > 1 && (contains(said.back(), "UNKNOWN port") ||
                             contains(said.back(), "_exchange_identification") ||
                             contains(said.back(), "stdio forwarding"))) {
    said.pop_back();
  }
  return said.empty() ? "ssh gave no answer" : trim(said.back());
}

Words find_new_keys(std::string_view errors) {
  constexpr std::string_view opening = "Warning: Permanently added ";
  Words hosts;
  for (const std::string_view line : lines(errors)) {
    if (line.starts_with(opening))
      hosts.emplace_back(line.substr(opening.size(), line.find(" to the list") - opening.size()));
  }
  return hosts;
}

Task<bool> await_welcome(Subprocess& program) {
  std::string seen;
  std::array<char, 4096> buffer{};
  while (!contains(seen, welcome)) {
    seen.erase(0, seen.size() - std::min(seen.size(), welcome.size()));
    const size_t count = co_await program.read(buffer);
    if (count == 0) co_return false;
    seen.append(buffer.data(), count);
  }
  co_return true;
}

}  // namespace

Task<std::shared_ptr<Connection>> connect_with_openssh(Loop& loop, Access access,
                                                       SshSettings settings, Duration patience) {
  bool user_has_master = false;
  if (!settings.value("controlpath").empty()) {
    const Words check = settings.command({"-O", "check"});
    user_has_master = (co_await query(loop, check, patience)).success();
  }
  const auto master = std::make_shared<Master>(loop);
  const Words ssh = settings.command(
      common_options(settings, access, user_has_master ? nullptr : master.get(), patience));
  const bool prompting = may_prompt(access);
  for (int tries = 1;; ++tries) {
    // To ask for a password ssh stays with the terminal, whose Ctrl-C is meant for the launcher.
    Spawn request{.argv = {"/bin/sh", "-c", R"(trap "" HUP INT TSTP; exec "$@")", "sh"},
                  .new_session = !prompting};
    request.argv.insert(request.argv.end(), ssh.begin(), ssh.end());
    request.argv.push_back(strf("echo {}; exec cat", welcome));
    master->program = std::make_unique<Subprocess>(loop, request);
    Alarm deadline(loop);
    deadline.set(prompting ? 5min : 3 * patience, [&] { master->program->close(); });
    if (co_await await_welcome(*master->program)) break;

    const Ending ending = co_await master->program->wait();
    if (const auto refusal = find_refusal(settings, ending.errors)) throw HostError(*refusal);
    if (tries == most_ssh_tries || !tells_of_drop(ending.errors)) {
      throw HostError(protocol::Cause::unreachable, std::string(last_reason(ending.errors)),
                      strf("make `{}` work", settings.login_command()));
    }
    co_await back_off(loop, tries);
  }

  // ssh exits with 255 when the connection breaks, and also when a signal ends the program. The
  // shell that stays behind tells them apart.
  const auto command = [ssh](const std::string& script) {
    Spawn request{.argv = ssh};
    request.argv.push_back(strf("exec sh -c '({}); exit $?'", script));
    return request;
  };
  const auto connection = std::make_shared<ProgramConnection>(
      loop, command,
      [](Ending& ending) {
        if (ending.status && ending.status->code == 255) ending.status.reset();
      },
      [master] { master->program->terminate(); });
  connection->new_keys = find_new_keys(master->program->errors());
  co_return connection;
}

}  // namespace drover::launcher
