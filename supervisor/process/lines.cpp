#include "supervisor/process/lines.hpp"

#include <algorithm>
#include <utility>

namespace drover::supervisor {

std::string LineCutter::feed(std::string_view bytes) {
  std::string whole;
  while (!bytes.empty()) {
    const std::string_view room = bytes.substr(0, max_line - line_.size());
    const auto length = static_cast<size_t>(
        std::ranges::find_if(room, [](char c) { return c == '\n' || c == '\r'; }) - room.begin());
    line_ += room.substr(0, length);
    const bool ended = length < room.size();
    bytes.remove_prefix(length + (ended ? 1 : 0));
    if (!ended && line_.size() < max_line) break;

    const bool newline = ended && room[length] == '\n';
    if (line_.empty() && !newline) continue;  // A progress bar going back to its start.
    if (!line_.empty() || !just_broken_) (whole += line_) += '\n';
    line_.clear();
    just_broken_ = !newline;
  }
  return whole;
}

std::string LineCutter::finish() {
  return line_.empty() ? "" : std::exchange(line_, {}) + '\n';
}

void Tail::add(std::string_view lines) {
  text_ += lines;
  if (text_.size() > 2 * max_bytes) text_ = text();
}

std::string Tail::text() const {
  if (text_.size() <= max_bytes) return text_;
  const size_t start = text_.size() - max_bytes;
  const size_t line = text_.find('\n', start - 1) + 1;
  return text_.substr(line < text_.size() ? line : start);
}

}  // namespace drover::supervisor
