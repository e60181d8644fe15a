#include "dist-runtime/prepare/formats/text_sample.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/cell.hpp"
#include "dist-runtime/prepare/formats/fields.hpp"

namespace drover::prepare::text_sample {
namespace {

/// With a letter in place of all that is in quotes or braces within a line.
std::string masked(std::string_view lines) {
  std::string text;
  for (size_t at = 0; at < lines.size(); ++at) {
    const char* closers = lines[at] == '"' ? "\"\r\n" : lines[at] == '{' ? "}\r\n" : nullptr;
    const size_t end = closers != nullptr ? lines.find_first_of(closers, at + 1) : at;
    if (closers == nullptr || end == std::string_view::npos || lines[end] != closers[0]) {
      text += lines[at];
      at = lines[at] == '{' ? std::min(end, lines.size()) - 1 : at;
    } else {
      text += 'x';
      at = end;
    }
  }
  return text;
}

/// What one separator makes of the rows.
struct Trial {
  Trial(std::string_view lines, char tried) : separator(tried) {
    const Sample rows = take_sample(lines, tried);
    for (const Row& row : rows) {
      cut += row.size() > 1 ? 1 : 0;
      numeric += row.size() > 1 && is_number(row[0]) && is_number(row[1]) ? 1 : 0;
      even &= row.size() == rows[0].size();
    }
  }

  char separator;
  size_t cut = 0;      ///< Rows of several fields.
  size_t numeric = 0;  ///< Those that begin with two numbers.
  bool even = true;
};

}  // namespace

std::string_view first_lines(Bytes& text) {
  for (size_t size = 256 * kib;; size *= 4) {
    const std::string_view start = text.peek(size);
    if (start.size() < size) return start;
    const size_t end = start.find_last_of("\r\n");
    const bool at_limit = size >= Fields::max_line_bytes;
    if (end == std::string_view::npos && at_limit) {
      fail("{}:1: the row is longer than {}", text.name(), format_size(Fields::max_line_bytes));
    }
    const auto rows = std::ranges::count_if(split(start.substr(0, end), '\n'), [](auto line) {
      return !trim(line).empty() && line[0] != '#' && line[0] != '%';
    });
    if (end != std::string_view::npos && (rows >= 3 || at_limit)) return start.substr(0, end);
  }
}

std::vector<std::string> leading_comments(std::string_view lines) {
  Fields fields(bytes_of_text("", std::string(lines)), Fields::two_colons);
  std::vector<std::string> comments;
  fields.on_comment = [&](std::string_view comment) {
    comment.remove_prefix(std::min(comment.find_first_not_of("#% \t"), comment.size()));
    if (comments.size() < 200 && !comment.empty()) comments.emplace_back(comment.substr(0, 1000));
  };
  fields.next();
  return comments;
}

Sample take_sample(std::string_view lines, char separator, const std::string& file) {
  Fields fields(bytes_of_text(file, std::string(lines)), separator);
  Sample rows;
  try {
    for (size_t cells = 0;
         rows.size() < 200 && (cells < 100'000 || rows.size() < 3) && fields.next();
         cells += rows.back().size()) {
      rows.emplace_back(fields.fields().begin(), fields.fields().end());
    }
  } catch (const Error&) {
    if (rows.empty() && !file.empty()) throw;
  }
  return rows;
}

size_t filled(const Row& row) {
  return static_cast<size_t>(
      std::ranges::find_if_not(row.rbegin(), row.rend(), &std::string::empty).base() - row.begin());
}

bool is_number(const std::string& cell) {
  return number_in(std::string_view(cell)) && !is_missing(std::string_view(cell));
}

bool is_word(const std::string& cell) {
  return !is_number(cell) && !is_missing(std::string_view(cell)) && !is_spreadsheet_error(cell);
}

char find_separator(std::string_view lines, bool spaces_separate) {
  const std::string text = masked(lines);
  // Rarer ones first: commas are also decimal marks, and spaces are in names.
  std::vector<Trial> trials;
  for (const char separator : std::string_view(spaces_separate ? "\t;,| " : "\t;,|")) {
    trials.emplace_back(text, separator);
  }
  trials.emplace_back(text, Fields::two_colons);
  const size_t most = std::ranges::max(trials, {}, &Trial::cut).cut;
  std::erase_if(trials, [&](const Trial& trial) { return trial.cut == 0 || 2 * trial.cut < most; });
  if (trials.empty()) return ',';
  const Trial& numeric = *std::ranges::max_element(trials, {}, &Trial::numeric);
  if (2 * numeric.numeric > most) return numeric.separator;
  const auto even = std::ranges::find_if(trials, [](const Trial& trial) {
    return trial.even && trial.separator != Fields::spaces && trial.separator != Fields::two_colons;
  });
  return (even != trials.end() ? *even : trials[0]).separator;
}

}  // namespace drover::prepare::text_sample
