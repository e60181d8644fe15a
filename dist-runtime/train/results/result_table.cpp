#include "dist-runtime/train/results/result_table.hpp"

#include <array>

#include "base/text.hpp"

namespace drover::train {

void append_csv_field(std::string& line, std::string_view text) {
  const bool plain = text.find_first_of(",\"\r\n") == std::string_view::npos && trim(text) == text;
  if (plain && !text.starts_with('#')) {
    line += text;
    return;
  }
  line += '"';
  for (const char c : text) line.append(c == '"' ? 2 : 1, c);
  line += '"';
}

bool is_formula(std::string_view text) {
  const std::string_view rest = trim(text);
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  if (rest.empty() || !contains("=+-@", rest.substr(0, 1))) return false;
  return rest[0] != '-' || rest.size() == 1 ||
         rest.find_first_not_of("0123456789.", 1) != std::string_view::npos;
}

void append_csv_number(std::string& line, float value) {
  std::array<char, 32> digits;
  line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

std::u32string to_characters(std::string_view text) {
  std::u32string characters;
  while (!text.empty()) {
    const auto [point, length] = first_character(text);
    characters += length > 0 ? point : 0xdc00 + static_cast<unsigned char>(text[0]);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return characters;
}

void append_npy_text(std::string& bytes, std::string_view text, size_t width) {
  std::u32string characters = to_characters(text);
  characters.resize(width);
  append_raw<char32_t>(bytes, characters);
}

}  // namespace drover::train
