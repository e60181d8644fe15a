#include "dist-runtime/ingest/number_table.hpp"

#include <fast_float/fast_float.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.hpp"

namespace drover {
namespace {

template <class Real>
std::optional<Real> parse_real(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Real value = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  // Out of range gives 0 or infinity, which is what the number rounds to.
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool means_missing(std::string_view field) {
  if (field.size() > 4 || (!field.empty() && field[0] >= '0' && field[0] <= '9')) return false;
  const std::string word = lowercase(field);
  return word.empty() || word == "nan" || word == "na" || word == "n/a" || word == "null";
}

/// A title or a header: none of its fields starts as a number does.
bool is_heading(std::span<const std::string_view> fields) {
  const auto numeric = [](std::string_view field) {
    return !field.empty() && contains("0123456789+-.", field.substr(0, 1));
  };
  return std::ranges::none_of(fields, numeric) && !std::ranges::all_of(fields, means_missing);
}

char find_separator(std::string_view line) {
  for (const char separator : {';', '\t', ',', '|'}) {
    if (line.find(separator) != std::string_view::npos) return separator;
  }
  return ' ';
}

std::string_view unquote(std::string_view field) {
  if (!field.empty() && field.front() > '"' && field.back() > '"') return field;
  field = trim(field);
  if (field.size() >= 2 && field.front() == '"' && field.back() == '"') {
    return trim(field.substr(1, field.size() - 2));
  }
  return field;
}

/// A spreadsheet's errors begin with "#" too, and a row that has one must not vanish.
bool is_comment(std::string_view line) {
  for (const char* error : {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}) {
    if (line.starts_with(error)) return false;
  }
  return line[0] == '#' || line[0] == '%';
}

}  // namespace

NumberTable::NumberTable(fs::path path, size_t columns)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose), columns_(columns) {
  if (!file_) fail_errno("cannot open {}", path_.native());
  refill();
  if (buffer_.starts_with("\xef\xbb\xbf")) start_ = 3;
  if (buffer_.starts_with("\xff\xfe") || buffer_.starts_with("\xfe\xff")) {
    fail("{}: the file is in UTF-16; save it as UTF-8", path_.native());
  }
}

bool NumberTable::refill() {
  constexpr size_t chunk = 1 << 20;
  buffer_.erase(0, std::exchange(start_, 0));
  const size_t kept = buffer_.size();
  if (kept > max_line_bytes) {
    fail("{}:{}: the line is longer than 64 MiB", path_.native(), line_ + 1);
  }
  buffer_.resize(kept + chunk);
  const int count = gzread(file_.get(), buffer_.data() + kept, chunk);
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_ERRNO) fail_errno("cannot read {}", path_.native());
  if (code != Z_OK) {
    fail("{}: the gzip data is {}; copy or download the file again", path_.native(),
         code == Z_BUF_ERROR ? "cut short" : "damaged");
  }
  buffer_.resize(kept + static_cast<size_t>(count));
  return count > 0;
}

bool NumberTable::read_line(std::string_view& line) {
  for (size_t scanned = 0;;) {
    const std::string_view rest = std::string_view(buffer_).substr(start_);
    if (after_return_ && !rest.empty()) {
      after_return_ = false;
      if (rest[0] == '\n') ++start_;
      continue;
    }
    const size_t length = scanned + std::strcspn(rest.data() + scanned, "\r\n");
    if (length < rest.size()) {
      ++line_;
      if (rest[length] == '\0') refuse("this is not a text file");
      after_return_ = rest[length] == '\r';
      line = rest.substr(0, length);
      start_ += length + 1;
      return true;
    }
    scanned = length;
    if (!refill()) {
      if (buffer_.empty()) return false;
      buffer_ += '\n';
    }
  }
}

void NumberTable::split_fields(std::string_view line) {
  fields_.clear();
  if (separator_ == ' ') {
    for (const std::string_view word : words(line)) fields_.push_back(unquote(word));
    return;
  }
  size_t begin = 0;
  for (size_t end = 0; end <= line.size(); ++end) {
    if (end == line.size() || line[end] == separator_) {
      fields_.push_back(unquote(line.substr(begin, end - begin)));
      begin = end + 1;
    }
  }
  // Spreadsheets pad rows with empty cells.
  while (fields_.size() > std::max<size_t>(columns_, 1) && fields_.back().empty()) {
    fields_.pop_back();
  }
}

bool NumberTable::next() {
  for (std::string_view line; read_line(line);) {
    const size_t first = line.find_first_not_of(" \t,;");
    if (first == std::string_view::npos || is_comment(line.substr(first))) continue;
    if (!in_rows_) separator_ = find_separator(line);
    split_fields(line);
    if (!in_rows_ && line[first] != '#' && is_heading(fields_)) continue;
    in_rows_ = true;
    if (columns_ == 0) columns_ = fields_.size();
    if (fields_.size() != columns_) {
      refuse(
          strf("the row has {}, and should have {}", counted(fields_.size(), "column"), columns_));
    }
    return true;
  }
  return false;
}

bool NumberTable::missing(size_t column) const {
  return means_missing(fields_[column]);
}

int64_t NumberTable::integer(size_t column, std::string_view what) const {
  if (const auto number = parse_number<int64_t>(fields_[column])) return *number;
  const auto real = parse_real<double>(fields_[column]);
  if (!real || *real != std::floor(*real) || std::abs(*real) > 0x1p53) {
    refuse(strf("the {} {} is not a whole number", what, in_quotes(fields_[column])));
  }
  return static_cast<int64_t>(*real);
}

float NumberTable::real(size_t column, std::string_view what) const {
  const auto number = parse_real<float>(fields_[column]);
  if (!number || !std::isfinite(*number)) {
    refuse(strf("the {} {} in column {} is not a finite number{}", what, in_quotes(fields_[column]),
                column + 1, contains(fields_[column], ",") ? "; write decimals with a point" : ""));
  }
  return *number;
}

void NumberTable::refuse(std::string_view message) const {
  fail("{}:{}: {}", path_.native(), line_, message);
}

}  // namespace drover
