#pragma once

#include "dist-runtime/prepare/formats/bytes.hpp"

namespace drover::prepare {

/// Cuts text into rows of fields. It takes any line ends and quoted fields, and passes over blank
/// rows and lines that begin with "#" or "%". Spaces around a field are dropped unless it is
/// quoted.
class Fields {
 public:
  static constexpr size_t max_line_bytes = 64 * mib;
  /// As a separator: any run of spaces and tabs.
  static constexpr char spaces = ' ';
  /// As a separator: "::", as MovieLens has it. Such files quote nothing.
  static constexpr char two_colons = '\x01';

  Fields(std::unique_ptr<Bytes> text, char separator)
      : text_(std::move(text)), separator_(separator) {}

  /// Moves to the next row; false at the end.
  bool next();
  std::span<const std::string_view> fields() const { return fields_; }
  /// "FILE:LINE", or before the first row the file.
  std::string where() const;
  [[noreturn]] void refuse(std::string_view message) const;

  /// Called for each comment, while where() names its line.
  std::function<void(std::string_view)> on_comment;

 private:
  static constexpr int end_of_text = -1;

  bool refill();
  /// The byte at this offset from the row's start.
  int at(size_t offset);
  size_t find_line_end(size_t from);
  /// Takes the text up to the line end at this offset, and returns it.
  std::string_view take_line(size_t end);
  bool is_blank(int byte) const { return byte == ' ' || (byte == '\t' && separator_ != '\t'); }
  bool ends_field(int byte) const;
  void add_field(std::string_view field);
  void split_plain(std::string_view line);
  void split_quoted();
  /// If a well-formed quoted field starts here, appends its text and returns where it ends.
  std::optional<size_t> read_quoted(size_t offset);

  std::unique_ptr<Bytes> text_;
  char separator_;
  std::string buffer_;
  size_t start_ = 0;
  uint64_t line_ = 0;
  uint64_t lines_taken_ = 0;
  std::string unquoted_;
  std::vector<std::string_view> fields_;
};

}  // namespace drover::prepare
