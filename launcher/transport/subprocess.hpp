#pragma once

#include "launcher/transport/transport.hpp"

namespace drover::launcher {

/// A program on this machine. Its stdin and stdout are one socket.
class Subprocess final : public ProgramStream {
 public:
  /// With `die_with_parent` the program is also killed when this object is destroyed.
  Subprocess(Loop& loop, Spawn request, std::function<void(Ending&)> interpret = {});
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess() override;

  Task<size_t> read(std::span<char> buffer) override { return socket_->read(buffer); }
  Task<bool> write(std::string_view bytes) override { return socket_->write(bytes); }
  void end_input() override;
  Task<Ending> wait() override;

  /// What the program has written to stderr so far.
  const std::string& errors();
  void close();
  void terminate();

 private:
  Loop& loop_;
  bool owned_;
  std::function<void(Ending&)> interpret_;
  pid_t pid_ = 0;
  std::optional<ExitStatus> status_;
  bool closed_ = false;
  std::unique_ptr<Descriptor> socket_;
  struct Errors;
  std::shared_ptr<Errors> errors_;
};

/// Keeps the last few kilobytes.
void append_errors(std::string& errors, std::string_view more);
Task<std::string> read_all(ProgramStream& stream);

/// A connection whose streams are programs on this machine, such as ssh or srun. They are in
/// sessions of their own and outlive the launcher, so that its death reaches the far end as the end
/// of input.
class ProgramConnection final : public Connection {
 public:
  using Command = std::function<Spawn(const std::string& script)>;

  /// `interpret` turns the program's ending into that of the script.
  ProgramConnection(Loop& loop, Command command, std::function<void(Ending&)> interpret = {},
                    std::function<void()> on_close = {})
      : loop_(loop),
        command_(std::move(command)),
        interpret_(std::move(interpret)),
        on_close_(std::move(on_close)) {}

  Task<std::shared_ptr<ProgramStream>> open(std::string script) override;
  void close() override;

 private:
  Loop& loop_;
  Command command_;
  std::function<void(Ending&)> interpret_;
  std::function<void()> on_close_;
  std::vector<std::weak_ptr<Subprocess>> programs_;
};

}  // namespace drover::launcher
