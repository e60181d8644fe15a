#include "base/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace drover {

Terminal::Terminal(int fd)
    : fd_(fd),
      redraws_(isatty(fd) != 0 && environment_variable("TERM") != "dumb"),
      colours_(redraws_ && !environment_variable("NO_COLOR")) {}

size_t Terminal::columns() const {
  winsize size{};
  return ioctl(fd_, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string Terminal::paint(Colour colour, std::string_view text) const {
  return colours_ ? strf("\x1b[1;{}m{}\x1b[0m", static_cast<int>(colour), text) : std::string(text);
}

std::string label_lines(std::string_view process, std::string_view text) {
  std::string labelled;
  for (const std::string_view line : lines(text)) {
    labelled.append("[").append(process).append("] ").append(printable(line)).append("\n");
  }
  return labelled;
}

void show(int fd, std::string_view text) {
  try {
    write_all(fd, text, "the screen");
  } catch (const Error&) {
    return;
  }
}

}  // namespace drover
