#include "dist-runtime/prepare/formats/fields.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "dist-runtime/prepare/formats/rows.hpp"

namespace drover::prepare {

std::string Fields::where() const {
  return line_ == 0 ? text_->name() : strf("{}:{}", text_->name(), line_);
}

void Fields::refuse(std::string_view message) const {
  fail("{}: {}", where(), message);
}

bool Fields::refill() {
  buffer_.erase(0, std::exchange(start_, 0));
  const size_t kept = buffer_.size();
  if (kept > max_line_bytes) {
    refuse(strf("the row is longer than {}, or a quote in it is never closed",
                format_size(max_line_bytes)));
  }
  buffer_.resize(kept + 64 * kib);
  buffer_.resize(kept + text_->read(std::span(buffer_).subspan(kept)));
  return buffer_.size() > kept;
}

int Fields::at(size_t offset) {
  while (start_ + offset >= buffer_.size()) {
    if (!refill()) return end_of_text;
  }
  return static_cast<unsigned char>(buffer_[start_ + offset]);
}

size_t Fields::find_line_end(size_t from) {
  for (;;) {
    from += std::strcspn(buffer_.c_str() + start_ + from, "\r\n");
    const int byte = at(from);
    if (byte == 0) refuse("this is not a text file, nor any other kind that Drover reads");
    if (byte == '\r' || byte == '\n' || byte == end_of_text) return from;
  }
}

std::string_view Fields::take_line(size_t end) {
  size_t next = at(end) == end_of_text ? end : end + 1;
  if (at(end) == '\r' && at(next) == '\n') ++next;
  const std::string_view line(buffer_.data() + start_, end);
  start_ += next;
  ++lines_taken_;
  return line;
}

bool Fields::ends_field(int byte) const {
  return byte == separator_ || byte == '\r' || byte == '\n' || byte == end_of_text ||
         (separator_ == spaces && byte == '\t');
}

void Fields::add_field(std::string_view field) {
  if (fields_.size() == max_columns) {
    refuse(strf("the row has more than {} columns", format_count(max_columns)));
  }
  fields_.push_back(field);
}

void Fields::split_plain(std::string_view line) {
  for (size_t begin = 0, end = 0; end <= line.size(); begin = ++end) {
    while (begin < line.size() && is_blank(line[begin])) ++begin;
    if (separator_ == spaces) {
      // A comment may follow the fields, and NetworkX writes an edge's attributes in braces.
      if (begin == line.size() || line.substr(begin).starts_with("# ") ||
          (line[begin] == '{' && fields_.size() >= 2)) {
        return;
      }
      for (end = begin; end < line.size() && !is_blank(line[end]);) ++end;
    } else if (separator_ == two_colons) {
      end = std::min(line.find("::", begin), line.size());
    } else {
      for (end = begin; end < line.size() && line[end] != separator_;) ++end;
    }
    size_t last = end;
    while (last > begin && is_blank(line[last - 1])) --last;
    add_field(line.substr(begin, last - begin));
    if (separator_ == two_colons) ++end;
  }
}

std::optional<size_t> Fields::read_quoted(size_t offset) {
  const size_t before = unquoted_.size();
  uint64_t breaks = 0;
  for (++offset;; ++offset) {
    if (at(offset) == '"') {
      ++offset;
      if (at(offset) != '"') break;
    }
    if (at(offset) == end_of_text) refuse("a quote in this row is never closed");
    if (at(offset) == '\n' || (at(offset) == '\r' && at(offset + 1) != '\n')) ++breaks;
    unquoted_ += static_cast<char>(at(offset));
  }
  while (separator_ != spaces && is_blank(at(offset))) ++offset;
  if (!ends_field(at(offset))) {
    // The quotes are part of the text, as in RDF's "1994"^^<type>.
    unquoted_.resize(before);
    return std::nullopt;
  }
  lines_taken_ += breaks;
  return offset;
}

void Fields::split_quoted() {
  unquoted_.clear();
  std::vector<size_t> ends;
  size_t offset = 0;
  for (;; ++offset) {
    while (is_blank(at(offset))) ++offset;
    if (separator_ == spaces && ends_field(at(offset))) break;
    if (const auto end = at(offset) == '"' ? read_quoted(offset) : std::nullopt) {
      offset = *end;
    } else {
      const size_t before = unquoted_.size();
      for (; !ends_field(at(offset)); ++offset) unquoted_ += static_cast<char>(at(offset));
      while (unquoted_.size() > before && is_blank(unquoted_.back())) unquoted_.pop_back();
    }
    add_field({});
    ends.push_back(unquoted_.size());
    if (at(offset) != separator_ && !is_blank(at(offset))) break;
  }
  take_line(offset);
  for (size_t field = 0, begin = 0; field < ends.size(); begin = ends[field++]) {
    fields_[field] = std::string_view(unquoted_).substr(begin, ends[field] - begin);
  }
}

bool Fields::next() {
  for (fields_.clear(); fields_.empty();) {
    if (at(0) == end_of_text) return false;
    line_ = lines_taken_ + 1;
    const size_t end = find_line_end(0);
    const std::string_view line(buffer_.data() + start_, end);
    const size_t first = line.find_first_not_of(" \t");
    if (line.find_first_not_of(" \t,;") == std::string_view::npos) {
      take_line(end);
    } else if ((line[first] == '#' || line[first] == '%') &&
               !is_spreadsheet_error(line.substr(first))) {
      const std::string_view comment = take_line(end).substr(first);
      if (on_comment) on_comment(comment);
    } else if (separator_ == two_colons || line.find('"') == std::string_view::npos) {
      split_plain(take_line(end));
    } else {
      split_quoted();
    }
  }
  return true;
}

}  // namespace drover::prepare
