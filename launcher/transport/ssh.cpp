// The `ssh` transport: one libssh connection a host, with a channel for each stream.

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.hpp"
#include "launcher/transport/dial.hpp"
#include "launcher/transport/host_keys.hpp"
#include "launcher/transport/ssh_session.hpp"
#include "launcher/transport/transports.hpp"

namespace drover {
namespace {

class SshStream final : public Stream {
 public:
  explicit SshStream(std::shared_ptr<SshSession> session)
      : session_(std::move(session)), channel_(ssh_channel_new(session_->get())) {}
  SshStream(const SshStream&) = delete;
  SshStream& operator=(const SshStream&) = delete;
  ~SshStream() override { ssh_channel_free(channel_); }

  Task<bool> execute(std::string command) {
    int result = SSH_ERROR;
    const auto answered = [&](int answer) { return (result = answer) != SSH_AGAIN; };
    if (channel_ != nullptr) {
      co_await session_->until([&] { return answered(ssh_channel_open_session(channel_)); });
    }
    if (result != SSH_OK) co_return false;
    result = SSH_ERROR;
    co_await session_->until(
        [&] { return answered(ssh_channel_request_exec(channel_, command.c_str())); });
    co_return result == SSH_OK;
  }

  Task<size_t> read(std::span<char> buffer) override {
    int count = 0;
    co_await session_->until([&] {
      take_errors();
      count = ssh_channel_read_nonblocking(channel_, buffer.data(),
                                           static_cast<uint32_t>(buffer.size()), 0);
      return (count != 0 && count != SSH_AGAIN) || ssh_channel_is_closed(channel_) != 0;
    });
    co_return static_cast<size_t>(std::max(count, 0));
  }

  Task<bool> write(std::string_view bytes) override {
    co_await session_->until([&] {
      for (int count = 1; count > 0 && !bytes.empty();) {
        count = ssh_channel_write(channel_, bytes.data(),
                                  static_cast<uint32_t>(std::min<size_t>(bytes.size(), 32768)));
        if (count == SSH_ERROR) return true;
        bytes.remove_prefix(static_cast<size_t>(std::max(count, 0)));
      }
      return bytes.empty();
    });
    const bool all_written = bytes.empty();
    co_return all_written;
  }

  void end_input() override {
    ssh_channel_send_eof(channel_);
    session_->poke();
  }

  Task<Ending> wait() override {
    co_await session_->until([&] {
      take_errors();
      return ssh_channel_is_closed(channel_) != 0;
    });
    take_errors();
    uint32_t code = UINT32_MAX;
    char* signal = nullptr;
    Ending ending{.errors = errors_};
    if (ssh_channel_get_exit_state(channel_, &code, &signal, nullptr) != SSH_OK) {
      ending.errors = session_->error();
    } else {
      ending.status = signal != nullptr ? ExitStatus{.signal = signal_number(signal)}
                                        : ExitStatus{.code = static_cast<int>(code)};
    }
    ssh_string_free_char(signal);
    co_return ending;
  }

 private:
  static int signal_number(std::string_view name) {
    for (int signal = 1; signal < SIGRTMIN; ++signal) {
      if (signal_name(signal) == strf("SIG{}", name)) return signal;
    }
    return 0;
  }

  void take_errors() {
    std::array<char, 4096> buffer;
    for (int count = 0;
         (count = ssh_channel_read_nonblocking(channel_, buffer.data(), buffer.size(), 1)) > 0;) {
      append_errors(errors_, {buffer.data(), static_cast<size_t>(count)});
    }
  }

  std::shared_ptr<SshSession> session_;
  ssh_channel channel_;
  std::string errors_;
};

class SshConnection final : public Connection {
 public:
  explicit SshConnection(std::shared_ptr<SshSession> session) : session_(std::move(session)) {}

  Task<std::shared_ptr<Stream>> open(std::string script) override {
    auto stream = std::make_shared<SshStream>(session_);
    if (co_await stream->execute(strf("exec sh -c '{}'", script))) co_return stream;
    throw HostError(Cause::unreachable, "it would not run a command: " + session_->error(),
                    "check that `ssh HOST true` works, and sshd's MaxSessions");
  }

  void close() override { session_->close(); }

 private:
  std::shared_ptr<SshSession> session_;
};

void configure(ssh_session session, const SshSettings& settings) {
  const bool no = false;
  const bool only = settings.enabled("identitiesonly");
  ssh_options_set(session, SSH_OPTIONS_PROCESS_CONFIG, &no);
  ssh_options_set(session, SSH_OPTIONS_USER, settings.value("user").c_str());
  ssh_options_set(session, SSH_OPTIONS_IDENTITIES_ONLY, &only);
  const auto add_paths = [&](ssh_options_e option, std::vector<std::string> paths) {
    std::ranges::reverse(paths);  // Each goes to the front.
    for (const std::string& path : paths) {
      std::string escaped;
      for (const char c : path) escaped.append(c == '%' ? 2 : 1, c);
      ssh_options_set(session, option, escaped.c_str());
    }
  };
  add_paths(SSH_OPTIONS_ADD_IDENTITY, settings.paths("identityfile"));
  add_paths(SSH_OPTIONS_CERTIFICATE, settings.paths("certificatefile"));
  if (std::vector<std::string> agent = settings.paths("identityagent");
      !agent.empty() && agent[0] != "SSH_AUTH_SOCK") {
    if (agent[0].starts_with('$')) {
      agent[0] = environment_variable(agent[0].c_str() + 1).value_or("");
    }
    add_paths(SSH_OPTIONS_IDENTITY_AGENT, agent);
  }

  // Of those that the user allows, the one that takes the most CPU goes last.
  const std::string allowed = settings.value("kexalgorithms");
  std::vector<std::string> exchanges;
  for (const std::string_view exchange : split(allowed, ',')) exchanges.emplace_back(exchange);
  std::ranges::stable_partition(
      exchanges, [](std::string_view exchange) { return !exchange.starts_with("sntrup"); });
  ssh_options_set(session, SSH_OPTIONS_KEY_EXCHANGE, join(exchanges, ",").c_str());
  ssh_options_set(session, SSH_OPTIONS_CIPHERS_C_S, settings.value("ciphers").c_str());
  ssh_options_set(session, SSH_OPTIONS_CIPHERS_S_C, settings.value("ciphers").c_str());
  ssh_options_set(session, SSH_OPTIONS_HMAC_C_S, settings.value("macs").c_str());
  ssh_options_set(session, SSH_OPTIONS_HMAC_S_C, settings.value("macs").c_str());
}

Task<> log_in(SshSession& session, const SshSettings& settings, Duration patience) {
  int result = SSH_AUTH_ERROR;
  const auto answered = [&](int answer) { return (result = answer) != SSH_AUTH_AGAIN; };
  co_await session.until([&] { return answered(ssh_userauth_none(session.get(), nullptr)); },
                         patience);
  if (result == SSH_AUTH_DENIED) {
    // With a passphrase given, libssh does not ask on the terminal for a locked key's.
    co_await session.until(
        [&] { return answered(ssh_userauth_publickey_auto(session.get(), nullptr, "")); },
        patience);
  }
  if (result == SSH_AUTH_SUCCESS) co_return;
  const std::string user = settings.value("user");
  throw HostError(
      Cause::unreachable,
      result == SSH_AUTH_DENIED || result == SSH_AUTH_PARTIAL
          ? strf("the login as {} was refused: no key was accepted", user)
          : strf("the login as {} failed: {}", user, session.error()),
      strf("make `{}` work without a password; a key with a passphrase must be in ssh-agent",
           settings.login_command()));
}

Task<std::shared_ptr<SshSession>> open_session(Loop& loop, const SshSettings& settings,
                                               Duration patience) {
  if (std::vector<std::string> command = settings.proxy(); !command.empty()) {
    auto proxy = std::make_shared<Subprocess>(
        loop, Spawn{.argv = std::move(command), .new_session = true, .die_with_parent = true});
    co_return std::make_shared<SshSession>(loop, proxy->share_socket(), proxy);
  }
  Fd socket = co_await dial(loop, settings.value("hostname"), settings.value("port"),
                            settings.value("addressfamily"), patience);
  co_return std::make_shared<SshSession>(loop, std::move(socket), nullptr);
}

/// A busy sshd drops connections before the login. A proxy that says why it failed did not.
bool was_dropped(const SshSession& session) {
  const std::string error = session.error();
  return error.starts_with("its proxy") ? tells_of_drop(error)
                                        : !session.timed_out() && !contains(error, "kex error");
}

}  // namespace

Task<std::shared_ptr<Connection>> connect_with_libssh(Loop& loop, Access access, HostSpec host,
                                                      Duration patience) {
  const SshSettings settings = co_await resolve_ssh_settings(loop, access, host, 3 * patience);
  if (const auto seconds = parse_number<int>(settings.value("connecttimeout")); seconds > 0) {
    patience = seconds.value_or(0) * 1s;
  }
  const HostKeys keys(settings, access.accept_new_host_keys);
  for (int tries = 1;; ++tries) {
    const auto session = co_await open_session(loop, settings, patience);
    keys.offer(session->get());
    configure(session->get(), settings);
    int result = SSH_ERROR;
    co_await session->until([&] { return (result = ssh_connect(session->get())) != SSH_AGAIN; },
                            patience);
    try {
      if (result == SSH_OK) {
        keys.verify(session->get());
        co_await log_in(*session, settings, patience);
        session->established();
        co_return std::make_shared<SshConnection>(session);
      }
      if (tries == most_ssh_tries || !was_dropped(*session)) {
        throw HostError(Cause::unreachable,
                        strf("the SSH handshake failed{}: {}",
                             tries > 1 ? strf(" {} times", tries) : "", session->error()),
                        strf("see what `{}` says with -v", settings.login_command()));
      }
    } catch (const HostError&) {
      session->close();
      throw;
    }
    session->close();
    co_await back_off(loop, tries);
  }
}

}  // namespace drover
