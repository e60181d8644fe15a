#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
/// Splits at each separator, and keeps empty pieces.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The pieces between runs of white space.
std::vector<std::string_view> words(std::string_view text);
/// The lines of `text`, without their "\n"; the last line needs none.
std::vector<std::string_view> lines(std::string_view text);
std::string join(std::span<const std::string> pieces, std::string_view separator);
inline bool contains(std::string_view text, std::string_view piece) {
  return text.find(piece) != std::string_view::npos;
}

/// Parses all of `text` as a number; none if anything is left over.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Whether every text is an integer, spelled as it would be printed.
bool are_integers(std::span<const std::string> texts);

/// "1 host", "2 hosts", "3 processes".
std::string counted(uint64_t count, std::string_view noun);
/// "a", "a and b", "a, b, c and 4 more".
std::string listed(std::span<const std::string> items, size_t most = 6);
/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

/// The first character of UTF-8 text, and its length in bytes, which is 0 if it is malformed.
std::pair<char32_t, size_t> first_character(std::string_view text);
bool is_utf8(std::string_view text);
/// One line that cannot command a terminal: colours are dropped, and other control characters,
/// direction overrides and broken UTF-8 are spelled out, as in \x1b.
std::string printable(std::string_view line);
/// A user's value for a message: printable, in quotes, and cut short if it is long.
std::string in_quotes(std::string_view value);
/// Quotes `word` as one word for a POSIX shell.
std::string shell_quote(std::string_view word);

}  // namespace drover
