#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace drover::launcher {

/// HTML markup. Text is escaped as it is added, so no text can inject an element.
class Html {
 public:
  Html() = default;
  /// Text, whose lines are made printable.
  explicit Html(std::string_view text);

  /// `tag` may be followed by attributes. It must hold nothing that a user or a process wrote.
  static Html element(std::string_view tag, const Html& inside = {});
  static Html element(std::string_view tag, std::string_view text) {
    return element(tag, Html(text));
  }
  /// A cell whose heading starts with ">" is a number, and is set to the right.
  static Html table(const std::vector<std::string_view>& headings,
                    const std::vector<std::vector<std::string>>& rows);

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html first, const Html& second) {
    first += second;
    return first;
  }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

}  // namespace drover::launcher
