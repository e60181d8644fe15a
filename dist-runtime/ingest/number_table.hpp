#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"

struct gzFile_s;

namespace drover {

/// Streams the rows of a text file of numbers, plain or gzip-compressed. It takes commas,
/// semicolons, tabs or spaces, any line ends, a byte-order mark, quoted fields, blank rows,
/// comments, and titles or headers above the first row.
class NumberTable {
 public:
  static constexpr size_t max_line_bytes = 64 << 20;

  /// With `columns` 0, every row must be as wide as the first.
  explicit NumberTable(fs::path path, size_t columns = 0);

  /// Moves to the next row; false at the end of the file.
  bool next();
  size_t columns() const { return columns_; }
  size_t line() const { return line_; }

  /// Whether the field is empty, or is NaN or another word for that.
  bool missing(size_t column) const;
  /// Also takes "3.0", as a program that writes only floats spells it.
  int64_t integer(size_t column, std::string_view what) const;
  /// Must be finite.
  float real(size_t column, std::string_view what) const;

  /// Throws "FILE:LINE: MESSAGE".
  [[noreturn]] void refuse(std::string_view message) const;

 private:
  bool refill();
  bool read_line(std::string_view& line);
  void split_fields(std::string_view line);

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string buffer_;
  size_t start_ = 0;
  bool after_return_ = false;
  size_t line_ = 0;
  size_t columns_;
  char separator_ = 0;
  bool in_rows_ = false;
  std::vector<std::string_view> fields_;
};

}  // namespace drover
