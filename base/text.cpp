#include "base/text.hpp"

#include <algorithm>
#include <cctype>
#include <locale>
#include <numeric>

#include "base/format.hpp"
#include "base/units.hpp"

namespace drover {
namespace {

constexpr std::string_view white_space = " \t\r\n";

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (letter == to[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// The length of the multi-byte character that starts `text`; 0 if it is broken or not to be shown.
size_t harmless_character(std::string_view text) {
  const auto [point, length] = first_character(text);
  const bool control =
      point < 0xa0 || (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return control ? 0 : length;
}

/// The length of the colour sequence that starts `text`, or 0.
size_t colour_sequence(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 0;
  const size_t end = text.find_first_not_of("0123456789;:", 2);
  return end != std::string_view::npos && text[end] == 'm' ? end + 1 : 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(white_space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(white_space) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const size_t end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> pieces;
  for (text = trim(text); !text.empty(); text = trim(text.substr(pieces.back().size()))) {
    pieces.push_back(text.substr(0, text.find_first_of(white_space)));
  }
  return pieces;
}

std::vector<std::string_view> lines(std::string_view text) {
  auto pieces = split(text, '\n');
  if (pieces.back().empty()) pieces.pop_back();
  return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  std::string joined;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) joined += separator;
    joined += piece;
  }
  return joined;
}

bool are_integers(std::span<const std::string> texts) {
  return std::ranges::all_of(texts, [](const std::string& text) {
    return std::to_string(parse_number<int64_t>(text).value_or(0)) == text;
  });
}

std::string counted(uint64_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') ? "es" : "s";
  return strf("{} {}{}", format_count(count), noun, count == 1 ? "" : plural);
}

std::string listed(std::span<const std::string> items, size_t most) {
  if (items.size() <= 1) return join(items, "");
  if (items.size() > most) {
    return strf("{} and {} more", join(items.first(most), ", "), items.size() - most);
  }
  return strf("{} and {}", join(items.first(items.size() - 1), ", "), items.back());
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates) {
  const std::string lower = lowercase(word);
  std::optional<std::string> best;
  size_t least = std::max<size_t>(2, word.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const bool extends = lower.size() >= 3 && candidate.size() >= 3 &&
                         (candidate.starts_with(lower) || lower.starts_with(candidate) ||
                          lower.ends_with(candidate));
    const size_t distance = std::min(edit_distance(lower, candidate), extends ? 2 : SIZE_MAX);
    if (distance < least && distance < candidate.size()) {
      least = distance;
      best = candidate;
    }
  }
  return best;
}

std::pair<char32_t, size_t> first_character(std::string_view text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* read = begin;
  char32_t point = 0;
  char32_t* written = nullptr;
  std::mbstate_t state{};
  std::use_facet<Utf8>(std::locale::classic())
      .in(state, begin, begin + text.size(), read, &point, &point + 1, written);
  return {point, read - begin};
}

bool is_utf8(std::string_view text) {
  for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    length = first_character(text).second;
    if (length == 0) return false;
  }
  return true;
}

std::string printable(std::string_view line) {
  std::string shown;
  shown.reserve(line.size());
  while (!line.empty()) {
    const auto plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\t'; };
    auto length = static_cast<size_t>(std::ranges::find_if_not(line, plain) - line.begin());
    if (length == 0) length = harmless_character(line);
    if (length > 0) {
      shown += line.substr(0, length);
    } else if (length = colour_sequence(line); length == 0) {
      constexpr std::string_view digits = "0123456789abcdef";
      const auto byte = static_cast<unsigned char>(line[0]);
      shown += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
      length = 1;
    }
    line.remove_prefix(length);
  }
  return shown;
}

std::string in_quotes(std::string_view value) {
  constexpr size_t longest = 60;
  return strf("\"{}{}\"", printable(value.substr(0, longest)), value.size() > longest ? "..." : "");
}

std::string shell_quote(std::string_view word) {
  const auto safe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("_-./:@,+", {&c, 1});
  };
  if (!word.empty() && std::ranges::all_of(word, safe)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word) {
    quoted += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  }
  return quoted + "'";
}

}  // namespace drover
