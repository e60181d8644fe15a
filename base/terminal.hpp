#pragma once

#include <string>
#include <string_view>

namespace drover {

/// What a descriptor can show.
class Terminal {
 public:
  enum class Colour { red = 31, green = 32, yellow = 33 };

  /// A terminal that shows plain text only.
  Terminal() = default;
  explicit Terminal(int fd);

  bool redraws() const { return redraws_; }
  size_t columns() const;
  std::string paint(Colour colour, std::string_view text) const;

 private:
  int fd_ = -1;
  bool redraws_ = false;
  bool colours_ = false;
};

/// "[trainer-0] text" for each line, made printable.
std::string label_lines(std::string_view process, std::string_view text);

/// Writes `text` and ignores errors: a closed pipe or a full disk is no reason to stop.
void show(int fd, std::string_view text);

}  // namespace drover
