#include "launcher/display/screen_replay.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/format.hpp"
#include "base/text.hpp"
#include "launcher/display/progress_line.hpp"

namespace drover::launcher {

void ScreenReplay::read_index() {
  const Fd file(open(paths_.screen().c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return;
  lseek(file.get(), offset_, SEEK_SET);
  std::string text = read_to_end(file.get(), paths_.screen().native());
  text.erase(text.rfind('\n') + 1);
  offset_ += std::ssize(text);
  for (const std::string_view line : lines(text)) {
    const auto fields = words(line);
    if (fields.size() != 4 || contains(fields[3], "/")) continue;
    pending_.push_back({.screen = static_cast<Screen>(fields[0][0]),
                        .offset = parse_number<off_t>(fields[1]).value_or(0),
                        .bytes = std::min(parse_number<size_t>(fields[2]).value_or(0), 16 * mib),
                        .process = std::string(fields[3])});
  }
}

void ScreenReplay::cut_history() {
  uint64_t bytes = 0;
  auto first = pending_.end();
  while (first != pending_.begin() && bytes < mib) bytes += (--first)->bytes;
  if (first == pending_.begin()) return;
  pending_.erase(pending_.begin(), first);
  print(strf("drover: earlier lines are left out; `drover logs {}` has them all\n",
             printable(paths_.directory.filename().native())));
}

bool ScreenReplay::show_piece(const Piece& piece) {
  const Fd log(open(paths_.log(piece.process).c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(piece.bytes, 0);
  if (pread(log.get(), text.data(), text.size(), piece.offset) != std::ssize(text)) return false;
  set_progress("");
  if (piece.screen == Screen::progress)
    text = fit_progress(std::string(trim(text)), terminal_) + "\n";
  if (piece.process != launcher_log) text = label_lines(piece.process, text);
  show(piece.screen == Screen::out && !only_stderr_ ? 1 : 2, text);
  return true;
}

void ScreenReplay::set_progress(std::string line) {
  line = fit_progress(std::move(line), terminal_);
  if (!terminal_.redraws() || line == progress_) return;
  progress_ = std::move(line);
  show(2, "\r\x1b[K" + progress_);
}

void ScreenReplay::show_new(const std::string& progress) {
  read_index();
  if (!pending_.empty() && std::exchange(from_tail_, false)) cut_history();
  while (!pending_.empty() && show_piece(pending_.front())) pending_.pop_front();
  set_progress(printable(progress));
}

void ScreenReplay::print(std::string_view text) {
  set_progress("");
  show(2, text);
}

}  // namespace drover::launcher
