// Bytes to UTF-8, by iconv.
#pragma once

#include <memory>

#include "base/files.hpp"

namespace drover {

/// Converts one text, which may come in pieces that end within a character.
class Decoder {
 public:
  /// `encoding` is iconv's name for the encoding, and `file` is what errors call the text.
  Decoder(const char* encoding, std::string file);

  /// Throws for bytes that are not of the encoding.
  std::string decode(std::string_view piece);
  /// Throws if the text ended within a character.
  void finish() const;

 private:
  [[noreturn]] void refuse() const;

  const char* encoding_;
  std::string file_;
  std::shared_ptr<void> converter_;
  std::string pending_;
};

inline constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
inline bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

/// Converts to UTF-8 with no byte-order mark, in which every line ends with "\n" alone.
std::string decode_text(std::string_view bytes, const std::string& file);
/// Reads a small hand-written file through decode_text().
std::string read_text_file(const fs::path& path);

}  // namespace drover
