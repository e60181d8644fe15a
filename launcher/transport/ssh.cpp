// The `ssh` transport, where a host's settings are plain: one libssh connection, with a channel for
// each stream.

#include <algorithm>
#include <array>
#include <csignal>

#include "base/text.hpp"
#include "launcher/transport/dial.hpp"
#include "launcher/transport/host_keys.hpp"
#include "launcher/transport/ssh_session.hpp"
#include "launcher/transport/subprocess.hpp"
#include "launcher/transport/transports.hpp"

namespace drover::launcher {
namespace {

class SshStream final : public ProgramStream {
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

using Key = std::shared_ptr<ssh_key_struct>;

/// Returns no keys if any key is locked, or of a kind that libssh cannot use.
std::vector<Key> load_keys(const SshSettings& settings) {
  std::vector<Key> keys;
  for (const std::string& path : settings.identity_files()) {
    if (!path_exists(path)) continue;
    ssh_key key = nullptr;
    // With a passphrase given, libssh does not ask for one on the terminal.
    if (ssh_pki_import_privkey_file(path.c_str(), "", nullptr, nullptr, &key) != SSH_OK) return {};
    keys.emplace_back(key, ssh_key_free);
    if (std::string_view(ssh_key_type_to_char(ssh_key_type(key))).starts_with("sk-")) return {};
  }
  return keys;
}

void configure(ssh_session session, const SshSettings& settings) {
  const bool no = false;
  ssh_options_set(session, SSH_OPTIONS_PROCESS_CONFIG, &no);
  ssh_options_set(session, SSH_OPTIONS_USER, settings.value("user").c_str());

  // Of the key exchanges that the user allows, the one that takes the most CPU goes last.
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

/// False if the server would take a way of logging in that only OpenSSH has.
Task<bool> log_in(SshSession& session, const SshSettings& settings, std::span<const Key> keys,
                  Duration patience) {
  int result = SSH_AUTH_ERROR;
  const auto answered = [&](int answer) { return (result = answer) != SSH_AUTH_AGAIN; };
  co_await session.until([&] { return answered(ssh_userauth_none(session.get(), nullptr)); },
                         patience);
  if (result == SSH_AUTH_DENIED && settings.enabled("gssapiauthentication") &&
      (ssh_userauth_list(session.get(), nullptr) & SSH_AUTH_METHOD_GSSAPI_MIC) != 0) {
    co_return false;
  }
  for (const Key& key : keys) {
    if (result != SSH_AUTH_DENIED && result != SSH_AUTH_PARTIAL) break;
    co_await session.until(
        [&] { return answered(ssh_userauth_publickey(session.get(), nullptr, key.get())); },
        patience);
  }
  if (result == SSH_AUTH_SUCCESS) co_return true;
  HostError error = login_refused(settings, "no key was accepted");
  if (result != SSH_AUTH_DENIED && result != SSH_AUTH_PARTIAL) {
    error = login_refused(settings, session.error());
    error.transient = !contains(session.error(), "authentication failures");
  }
  session.close();
  throw HostError(error);
}

/// Null if OpenSSH must decide.
Task<std::shared_ptr<SshSession>> open_session(Loop& loop, SshSettings settings,
                                               Duration patience) {
  const HostKeys known(settings);
  const std::vector<Key> keys = load_keys(settings);
  if (!known.are_plain() || keys.empty()) co_return nullptr;
  for (int tries = 1;; ++tries) {
    Fd socket = co_await dial(loop, settings.value("hostname"), settings.value("port"),
                              settings.value("addressfamily"), patience);
    const auto session = std::make_shared<SshSession>(loop, std::move(socket));
    known.offer(session->get());
    configure(session->get(), settings);
    int result = SSH_ERROR;
    co_await session->until([&] { return (result = ssh_connect(session->get())) != SSH_AGAIN; },
                            patience);
    if (result == SSH_OK && ssh_session_is_known_server(session->get()) == SSH_KNOWN_HOSTS_OK) {
      const bool logged_in = co_await log_in(*session, settings, keys, patience);
      if (logged_in) {
        session->established();
        co_return session;
      }
    }
    session->close();
    if (result == SSH_OK || contains(session->error(), "kex error")) co_return nullptr;
    // Otherwise a busy sshd has dropped the connection.
    if (tries == most_ssh_tries || session->timed_out()) {
      throw HostError(protocol::Cause::unreachable,
                      strf("the SSH handshake failed{}: {}",
                           tries > 1 ? strf(" {} times", tries) : "", session->error()),
                      strf("see what `{}` says with -v", settings.login_command()));
    }
    co_await back_off(loop, tries);
  }
}

class SshConnection final : public Connection {
 public:
  SshConnection(Loop& loop, SshSettings settings, Duration patience,
                std::shared_ptr<SshSession> session)
      : loop_(loop),
        settings_(std::move(settings)),
        patience_(patience),
        sessions_{std::move(session)} {}

  /// Where sshd's MaxSessions allows no further channel, it logs in once more.
  Task<std::shared_ptr<ProgramStream>> open(std::string script) override {
    const std::string command = strf("exec sh -c '{}'", script);
    const size_t known = sessions_.size();
    for (size_t at = 0; at <= known && sessions_[0]->is_open(); ++at) {
      auto session = at < known ? sessions_[at] : nullptr;
      if (!session) session = co_await open_session(loop_, settings_, patience_);
      if (!session) break;
      if (at == known) sessions_.push_back(session);
      if (!sessions_[0]->is_open()) session->close();
      auto stream = std::make_shared<SshStream>(session);
      if (co_await stream->execute(command)) co_return stream;
    }
    throw HostError(protocol::Cause::unreachable,
                    "it would not run a command: " + sessions_[0]->error(),
                    "check that `ssh HOST true` works");
  }

  void close() override {
    for (const auto& session : sessions_) session->close();
  }

 private:
  Loop& loop_;
  SshSettings settings_;
  Duration patience_;
  std::vector<std::shared_ptr<SshSession>> sessions_;
};

}  // namespace

HostError login_refused(const SshSettings& settings, std::string_view why) {
  return HostError::refusal(
      strf("the login as {} failed: {}", settings.value("user"), why),
      strf("make `{}` work without a password; a key with a passphrase must be in ssh-agent",
           settings.login_command()));
}

Task<std::shared_ptr<Connection>> connect_with_libssh(Loop& loop, SshSettings settings,
                                                      Duration patience) {
  if (const auto seconds = parse_number<int>(settings.value("connecttimeout")); seconds > 0) {
    patience = seconds.value_or(0) * 1s;
  }
  auto session = co_await open_session(loop, settings, patience);
  if (!session) co_return nullptr;
  co_return std::make_shared<SshConnection>(loop, std::move(settings), patience,
                                            std::move(session));
}

}  // namespace drover::launcher
