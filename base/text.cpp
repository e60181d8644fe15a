#include "base/text.hpp"

#include <algorithm>
#include <cctype>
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

std::string from_utf16(std::string_view bytes, bool little_endian) {
  const auto unit = [&](size_t at) {
    const char32_t first = static_cast<unsigned char>(bytes[at]);
    const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return little_endian ? first | second << 8 : first << 8 | second;
  };
  std::string out;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t point = unit(at);
    if (point >= 0xd800 && point < 0xdc00 && at + 3 < bytes.size()) {
      at += 2;
      point = 0x10000 + ((point - 0xd800) << 10) + (unit(at) & 0x3ff);
    }
    append_utf8(out, point);
  }
  return out;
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
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const size_t length = 2 + size_t{lead >= 0xe0} + size_t{lead >= 0xf0};
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return {};
  char32_t point = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return {};
    point = point << 6 | (byte & 0x3f);
  }
  const bool broken = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000) ||
                      (point >= 0xd800 && point < 0xe000) || point > 0x10ffff;
  return {point, broken ? 0 : length};
}

void append_utf8(std::string& out, char32_t point) {
  if (point < 0x80) {
    out += static_cast<char>(point);
    return;
  }
  const int trailing = 1 + int{point >= 0x800} + int{point >= 0x10000};
  out += static_cast<char>((0xff80U >> trailing) | (point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    out += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
  }
}

std::string decode_text(std::string_view bytes) {
  std::string converted;
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    converted = from_utf16(bytes, bytes[0] == '\xff');
    bytes = converted;
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size());
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != '\r') {
      text += bytes[at];
    } else if (!bytes.substr(at + 1).starts_with('\n')) {
      text += '\n';
    }
  }
  return text;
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
