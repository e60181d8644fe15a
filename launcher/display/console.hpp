#pragma once

#include "base/terminal.hpp"
#include "launcher/display/async_writer.hpp"

namespace drover::launcher {

/// The launcher's stdout and stderr. Nothing here blocks, except flush(). A reader that is slow
/// slows the job's output down; one that has stopped misses lines, which the logs still get.
class Console {
 public:
  explicit Console(const std::function<void()>& relieved);

  const Terminal& terminal(int fd) const { return fd == 1 ? out_terminal_ : error_terminal_; }
  void process_output(const std::string& process, bool is_stderr, const std::string& text);
  /// `text` is whole lines, and safe to show.
  void print(int fd, std::string text);
  /// Replaces the line that stays at the bottom of a terminal.
  void set_progress(std::string line);

  /// Whether more output should wait.
  bool congested() const;
  void flush();

 private:
  AsyncWriter& async_writer(int fd) const { return fd == 1 ? *out_ : *error_; }
  void post(int fd, size_t bytes, std::function<std::string()> text);

  Terminal out_terminal_{1};
  Terminal error_terminal_{2};
  std::shared_ptr<AsyncWriter> error_;
  std::shared_ptr<AsyncWriter> out_;  ///< Same as error_ if both go to one place, to keep order.
  std::string progress_;
  bool missed_ = false;
};

}  // namespace drover::launcher
