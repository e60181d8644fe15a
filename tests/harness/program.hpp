#pragma once

// Running programs from tests and benchmarks, and waiting for what they do.

#include <functional>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/units.hpp"

namespace drover::testing {

using Words = std::vector<std::string>;

/// Polls until the condition holds, and throws naming `what` if it does not within the deadline.
void eventually(std::string_view what, const std::function<bool()>& condition,
                Duration deadline = 120s);

/// A directory that is removed with all that is in it.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { remove_tree(path_); }

  std::string path(const std::string& name = "") const {
    return name.empty() ? path_ : path_ / name;
  }
  /// Creates the directories above it too. Returns its path.
  std::string write(const std::string& name, std::string_view text) const;

 private:
  fs::path path_;
};

struct Outcome {
  int code = 0;  ///< 128 + N after signal N.
  std::string out;
  std::string err;
};

/// A running program, which is killed if it is still there when this goes.
class Program {
 public:
  /// Its stdout and stderr are captured, unless `request` sets descriptors of its own.
  explicit Program(Spawn request);
  Program(Program&& other) noexcept;
  Program& operator=(Program&&) = delete;
  ~Program();

  pid_t pid() const { return pid_; }
  bool running();
  void signal(int number);
  std::string out() const;
  std::string err() const;
  Outcome wait(Duration deadline = 240s);

 private:
  Fd out_ = make_memfd("out");
  Fd err_ = make_memfd("err");
  pid_t pid_ = 0;
  std::optional<ExitStatus> status_;
};

Outcome run(Words argv);
/// Throws unless it succeeds. Returns its stdout.
std::string must_run(Words argv);
Words operator+(Words first, const Words& second);

/// One of Drover's programs, or one of the tests' own. Those in $DROVER_PROGRAMS come first.
std::string built(const std::string& name);
fs::path build_directory();
/// A program in PATH or in the system's sbin directories.
std::optional<std::string> tool(const std::string& name);
/// A folder of the real graphs, which are not part of the project.
fs::path real_data(const std::string& name);
fs::path source_path(const std::string& name);

}  // namespace drover::testing
