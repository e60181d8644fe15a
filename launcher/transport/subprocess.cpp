#include "launcher/transport/subprocess.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

namespace drover::launcher {

struct Subprocess::Errors {
  Descriptor pipe;
  std::string text;

  /// False at the end of the stream.
  bool take() {
    std::array<char, 65536> buffer;
    const auto count = pipe.try_read(buffer);
    append_errors(text, {buffer.data(), count.value_or(0)});
    return count.has_value();
  }

  static Task<> follow(std::shared_ptr<Errors> self) {
    while (co_await self->pipe.readable()) {
      if (!self->take()) break;
    }
  }
};

Subprocess::Subprocess(Loop& loop, Spawn request, std::function<void(Ending&)> interpret)
    : loop_(loop), owned_(request.die_with_parent), interpret_(std::move(interpret)) {
  auto [ours, theirs] = make_socket_pair();
  Pipe errors = make_pipe();
  request.descriptors = {theirs.get(), theirs.get(), errors.writer.get()};
  pid_ = spawn(request);
  socket_ = std::make_unique<Descriptor>(loop, std::move(ours));
  errors_ = std::make_shared<Errors>(Errors{.pipe = Descriptor(loop, std::move(errors.reader))});
  start(loop, Errors::follow(errors_));
}

Subprocess::~Subprocess() {
  errors_->pipe.close();
  if (!owned_ || status_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Subprocess::end_input() {
  shutdown(socket_->get(), SHUT_WR);
}

void Subprocess::close() {
  closed_ = true;
  socket_->close();
}

void Subprocess::terminate() {
  close();
  owned_ = true;
  if (!status_) kill(pid_, SIGTERM);
}

const std::string& Subprocess::errors() {
  errors_->take();
  return errors_->text;
}

Task<Ending> Subprocess::wait() {
  // Its output has ended, so the program is about to exit. Older kernels have no pidfd to wait on.
  for (auto delay = 100us; !status_ && !closed_; delay = std::min(2 * delay, 50'000us)) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = ExitStatus::from_wait(status);
    } else {
      co_await pause_for(loop_, delay);
    }
  }
  Ending ending{.status = status_, .errors = errors()};
  if (interpret_) interpret_(ending);
  co_return ending;
}

void append_errors(std::string& errors, std::string_view more) {
  constexpr size_t most = 4096;
  errors += more;
  if (errors.size() > most) errors.erase(0, errors.size() - most);
}

Task<std::string> read_all(ProgramStream& stream) {
  std::string all;
  std::vector<char> buffer(16384);
  while (const size_t count = co_await stream.read(buffer)) all.append(buffer.data(), count);
  co_return all;
}

Task<std::shared_ptr<ProgramStream>> ProgramConnection::open(std::string script) {
  Spawn request = command_(script);
  request.new_session = true;
  auto program = std::make_shared<Subprocess>(loop_, std::move(request), interpret_);
  programs_.push_back(program);
  co_return program;
}

void ProgramConnection::close() {
  for (const auto& weak : programs_) {
    if (const auto program = weak.lock()) program->close();
  }
  if (on_close_) on_close_();
}

}  // namespace drover::launcher
