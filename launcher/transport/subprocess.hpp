#pragma once

#include "launcher/transport/transport.hpp"

namespace drover {

/// A program on this machine, in a session of its own. Its stdin and stdout are one socket.
class Subprocess final : public Stream {
 public:
  /// With `die_with_parent` it is also killed when this object goes.
  Subprocess(Loop& loop, Spawn request);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() override;

  Task<size_t> read(std::span<char> buffer) override { return socket_->read(buffer); }
  Task<bool> write(std::string_view bytes) override { return socket_->write(bytes); }
  void end_input() override;
  Task<Ending> wait() override;

  /// For a library that talks to the program itself.
  Fd share_socket() { return duplicate(socket_->get()); }
  /// What it has written to stderr so far.
  const std::string& errors();
  void close();

 private:
  Loop& loop_;
  bool owned_;
  pid_t pid_ = 0;
  std::optional<ExitStatus> status_;
  bool closed_ = false;
  std::unique_ptr<Descriptor> socket_;
  struct Errors;
  std::shared_ptr<Errors> errors_;
};

/// Keeps the last few kilobytes.
void append_errors(std::string& errors, std::string_view more);
Task<std::string> read_all(Stream& stream);

/// The `local` transport: hosts are labels, and everything runs here.
std::shared_ptr<Connection> connect_locally(Loop& loop);

}  // namespace drover
