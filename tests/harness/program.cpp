#include "tests/harness/program.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace drover::testing {

void eventually(std::string_view what, const std::function<bool()>& condition, Duration deadline) {
  const Instant start = Clock::now();
  while (!condition()) {
    const auto waited = Clock::now() - start;
    if (waited > deadline) fail("gave up waiting until {}", what);
    std::this_thread::sleep_for(std::clamp<Clock::duration>(waited / 50, 500us, 50ms));
  }
}

TemporaryDirectory::TemporaryDirectory()
    : path_(fs::temp_directory_path() / ("drover-" + random_hex(10))) {
  make_directories(path_);
}

std::string TemporaryDirectory::write(const std::string& name, std::string_view text) const {
  make_directories((path_ / name).parent_path());
  write_file(path_ / name, text);
  return path(name);
}

Program::Program(Spawn request) {
  for (const Fd* file : {&out_, &err_}) fcntl(file->get(), F_SETFL, O_APPEND);
  if (request.descriptors == Spawn().descriptors) {
    request.descriptors = {-1, out_.get(), err_.get()};
  }
  request.die_with_parent = true;
  pid_ = spawn(request);
}

Program::Program(Program&& other) noexcept
    : out_(std::move(other.out_)),
      err_(std::move(other.err_)),
      pid_(std::exchange(other.pid_, 0)),
      status_(other.status_) {}

Program::~Program() {
  if (pid_ == 0 || status_) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Program::running() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) status_ = ExitStatus::from_wait(status);
  return !status_;
}

void Program::signal(int number) {
  if (running()) kill(pid_, number);
}

std::string Program::out() const {
  return read_file(strf("/proc/self/fd/{}", out_.get()));
}

std::string Program::err() const {
  return read_file(strf("/proc/self/fd/{}", err_.get()));
}

Outcome Program::wait(Duration deadline) {
  try {
    eventually("the program exits", [&] { return !running(); }, deadline);
  } catch (const Error& error) {
    fail("{}; it has written:\n{}", error.what(), err());
  }
  const ExitStatus status = status_.value_or(ExitStatus{});
  return {
      .code = status.code.value_or(128 + status.signal.value_or(0)), .out = out(), .err = err()};
}

Outcome run(Words argv) {
  return Program({.argv = std::move(argv)}).wait();
}

std::string must_run(Words argv) {
  const std::string command = join(argv, " ");
  Outcome outcome = run(std::move(argv));
  if (outcome.code != 0) fail("`{}` exited with {}: {}", command, outcome.code, outcome.err);
  return std::move(outcome.out);
}

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string built(const std::string& name) {
  if (const auto others = environment_variable("DROVER_PROGRAMS");
      others && path_exists(fs::path(*others) / name)) {
    return fs::path(*others) / name;
  }
  const fs::path own = program_directory() / name;
  return path_exists(own) ? own : build_directory() / "bin" / name;
}

fs::path build_directory() {
  return program_directory().parent_path().parent_path();
}

std::optional<std::string> tool(const std::string& name) {
  return find_program(name, environment_variable("PATH").value_or("") + ":/usr/sbin:/sbin");
}

fs::path real_data(const std::string& name) {
  return fs::path(environment_variable("DROVER_DATA").value_or(source_path("../shared/data"))) /
         name;
}

fs::path source_path(const std::string& name) {
  return (fs::path(DROVER_SOURCE_DIR) / name).lexically_normal();
}

}  // namespace drover::testing
