// The `openssh` transport: the system's ssh, with one master connection a host that the streams
// share.

#include <array>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "launcher/transport/ssh_settings.hpp"
#include "launcher/transport/subprocess.hpp"
#include "launcher/transport/transports.hpp"

namespace drover {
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

Words common_options(const SshSettings& settings, const Access& access, const Master& master,
                     Duration patience) {
  Words options{"-T", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes"};
  const auto add = [&](const std::string& option) {
    options.insert(options.end(), {"-o", option});
  };
  if (!may_prompt(access)) add("BatchMode=yes");
  if (settings.value("connecttimeout").empty()) add(strf("ConnectTimeout={}", patience / 1s));
  // "no" would let a changed key through.
  if (access.accept_new_host_keys || settings.value("stricthostkeychecking") == "false") {
    add("StrictHostKeyChecking=accept-new");
  }
  // A master of the user's own is used where there is one.
  if (settings.value("controlpath").empty()) {
    add("ControlMaster=auto");
    add("ControlPersist=no");
    add("ControlPath=" + (master.directory / "socket").string());
  }
  return options;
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

Task<std::shared_ptr<Connection>> connect_with_openssh(Loop& loop, Access access, HostSpec host,
                                                       Duration patience) {
  const SshSettings settings = co_await resolve_ssh_settings(loop, access, host, 3 * patience);
  const auto master = std::make_shared<Master>(loop);
  const Words ssh = settings.command(common_options(settings, access, *master, patience));
  const bool prompting = may_prompt(access);
  for (int tries = 1;; ++tries) {
    // To ask for a password it stays with the terminal, whose Ctrl-C is meant for the launcher.
    Spawn request{.argv = {"/bin/sh", "-c", R"(trap "" INT TSTP; exec "$@")", "sh"},
                  .new_session = !prompting};
    request.argv.insert(request.argv.end(), ssh.begin(), ssh.end());
    request.argv.push_back(strf("echo {}; exec cat", welcome));
    master->program = std::make_unique<Subprocess>(loop, request);
    Alarm deadline(loop);
    deadline.set(prompting ? 5min : 3 * patience, [&] { master->program->close(); });
    if (co_await await_welcome(*master->program)) break;

    const Ending ending = co_await master->program->wait();
    if (tries == most_ssh_tries || !tells_of_drop(ending.errors)) {
      const auto said = lines(trim(ending.errors));
      const bool changed = contains(ending.errors, "IDENTIFICATION HAS CHANGED");
      throw HostError(Cause::unreachable,
                      strf("{}{}", changed ? "its host key has changed: " : "",
                           said.empty() ? "ssh gave no answer" : trim(said.back())),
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
  co_return std::make_shared<ProgramConnection>(
      loop, command,
      [](Ending& ending) {
        if (ending.status && ending.status->code == 255) ending.status.reset();
      },
      [master] { master->program->terminate(); });
}

}  // namespace drover
