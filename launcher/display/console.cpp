#include "launcher/display/console.hpp"

#include <sys/stat.h>

#include <utility>

#include "launcher/display/progress_line.hpp"

namespace drover::launcher {
namespace {

/// A reader that takes nothing for this long has stopped.
constexpr Duration patience = 2s;
constexpr std::string_view erase_line = "\r\x1b[K";

bool same_file(int one, int other) {
  struct stat first{};
  struct stat second{};
  return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

bool is_stuck(const AsyncWriter& async_writer) {
  return async_writer.congested() && async_writer.stuck_for() > patience;
}

}  // namespace

Console::Console(const std::function<void()>& relieved)
    : error_(std::make_shared<AsyncWriter>(relieved)),
      out_(same_file(1, 2) ? error_ : std::make_shared<AsyncWriter>(relieved)) {}

void Console::post(int fd, size_t bytes, std::function<std::string()> text) {
  const std::string progress = &async_writer(fd) == error_.get() ? progress_ : "";
  async_writer(fd).post(bytes, [fd, text = std::move(text), progress] {
    show(fd, progress.empty() ? text() : std::string(erase_line) + text() + progress);
  });
}

void Console::process_output(const std::string& process, bool is_stderr, const std::string& text) {
  const int fd = is_stderr ? 2 : 1;
  if (!is_stuck(async_writer(fd))) {
    return post(fd, text.size(), [process, text] { return label_lines(process, text); });
  }
  if (std::exchange(missed_, true)) return;
  post(2, 0, [] {
    return "drover: nobody is reading this output, so lines are left out; `drover logs` has them "
           "all\n";
  });
}

void Console::print(int fd, std::string text) {
  const size_t bytes = text.size();
  post(fd, bytes, [text = std::move(text)] { return text; });
}

void Console::set_progress(std::string line) {
  if (!error_terminal_.redraws() || (line.empty() && progress_.empty())) return;
  progress_ = fit_progress(std::move(line), error_terminal_);
  if (is_stuck(*error_) && !progress_.empty()) return;
  error_->post(progress_.size(), [text = std::string(erase_line) + progress_] { show(2, text); });
}

bool Console::congested() const {
  return (out_->congested() && !is_stuck(*out_)) || (error_->congested() && !is_stuck(*error_));
}

void Console::flush() {
  out_->drain(patience);
  error_->drain(patience);
}

}  // namespace drover::launcher
