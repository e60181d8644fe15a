#pragma once

// Running the supervisor's commands on a host, over any transport.

#include "base/hash.hpp"
#include "launcher/session/dialer.hpp"
#include "launcher/transport/transport.hpp"

namespace drover::launcher {

/// One connection to a host. Its calls throw HostError.
class Remote {
 public:
  /// A supervisor command that has sent its greeting.
  struct Running {
    std::shared_ptr<ProgramStream> stream;
    std::string unread;  ///< What came after the greeting.
  };

  Remote(Dialer& dialer, HostSpec host)
      : dialer_(dialer), host_(std::move(host)), silence_(dialer.loop()) {}

  /// Starts the supervisor for a job, uploading it first if the host lacks this exact build. The
  /// first frame of `unread` is its Hello.
  Task<Running> serve(std::string job);
  /// Ends the job's processes on the host, and removes its files. If `patient`, a live supervisor
  /// first gets to stop in order.
  Task<> sweep(std::string job, bool patient = false);
  /// Whether the job's supervisor is still there after a while.
  Task<bool> is_running(std::string job);
  /// Keeps the job's launcher, should it come back, from starting a supervisor there.
  Task<> fence(std::string job);
  /// Checks that a command can be run, and leaves nothing on the host.
  Task<> ping();
  /// Removes this build's supervisor, which any later command uploads again.
  Task<> uninstall();
  Task<> fetch(std::string path, std::function<Task<>(std::string_view)> consume);
  /// Writes a small file.
  Task<> put(std::string path, std::string text);
  /// The bytes under each path, which may start with "~". With `remove`, also deletes the paths;
  /// one that has the only copy of a job's files stays, and has no size, unless it is `forced`.
  Task<std::vector<std::optional<uint64_t>>> measure(std::vector<std::string> paths, bool remove,
                                                     bool forced = false);
  /// Starts the supervisor's command that takes files into a directory.
  Task<Running> receive(std::string directory) {
    return run(R"(receive "$a")", std::move(directory));
  }

  /// Starts a command of the supervisor's. In `arguments`, "$s" is the scratch directory and "$a"
  /// is `operand`; the rest must be safe for a shell as it stands.
  Task<Running> run(std::string arguments, std::string operand);
  /// Starts `drover coordinate`, from this path under the scratch directory, or from
  /// cluster.prefix.
  Task<std::variant<Running, Ending>> start_coordinator(std::string program);

  // If the host keeps one of these calls waiting too long, its connection is closed.
  Task<size_t> read(ProgramStream& stream, std::span<char> buffer);
  Task<bool> write(ProgramStream& stream, std::string_view bytes);
  Task<Ending> finish(ProgramStream& stream);
  /// Why a command ended as it did.
  HostError failure(std::string_view what, const Ending& ending) const;

  /// A new connection to the same host.
  std::unique_ptr<Remote> redial() const { return std::make_unique<Remote>(dialer_, host_); }
  Loop& loop() const { return dialer_.loop(); }
  const HostSpec& host() const { return host_; }
  /// How long the host may be silent in a call.
  void set_patience(Duration patience) { patience_ = patience; }
  bool is_closed() const { return closed_; }
  bool was_connected() const { return connection_ != nullptr; }
  /// Ends every wait. This Remote cannot be used again.
  void close();

 private:
  Task<std::shared_ptr<ProgramStream>> open(std::string script, std::string input);
  Task<std::variant<Running, Ending>> greet(std::string command, std::string operand);
  /// Reads a command's output to its end, and throws unless it succeeds.
  Task<std::string> complete(Running running, std::string what);
  Task<std::optional<protocol::Hello>> peek_hello(Running& running);
  Task<> upload();
  void expect_activity();

  Dialer& dialer_;
  HostSpec host_;
  std::shared_ptr<Connection> connection_;
  /// Marks this connection's transfers and unfinished upload, so that the job's sweep finds them.
  std::string mark_ = random_hex(12);
  Duration patience_ = 30s;  ///< For a login shell to start, and for each piece of a file.
  Alarm silence_;
  bool timed_out_ = false;
  bool closed_ = false;
};

}  // namespace drover::launcher
