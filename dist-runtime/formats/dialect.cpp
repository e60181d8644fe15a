#include "dist-runtime/formats/dialect.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/formats/cell.hpp"
#include "dist-runtime/formats/fields.hpp"

namespace drover {
namespace {

using Row = std::vector<std::string>;
using Sample = std::vector<Row>;
using Body = std::span<const Row>;

constexpr size_t most_titles = 20;

/// Whole lines from the start of the text.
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

/// The rows before any fault, which the real reading will name. Given the file's name, it throws
/// for a fault in the first row, so that such a file does not pass for an empty one.
Sample take_sample(std::string_view lines, char separator, const std::string& file = "") {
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

/// Without the empty cells with which spreadsheets pad a row.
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

bool has_digit(const std::string& cell) {
  return cell.find_first_of("0123456789") != std::string::npos;
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
  return text;
}

char find_separator(std::string_view lines, bool spaces_separate) {
  // Rarer ones first: commas are also decimal marks, and spaces are in names.
  constexpr std::array separators{'\t', ';', ',', '|', Fields::spaces};
  std::array<size_t, separators.size()> cut_rows{};
  bool tabs_mix_with_spaces = false;
  bool spaces_within_fields = false;
  for (size_t at = 0; at < separators.size() - (spaces_separate ? 0 : 1); ++at) {
    for (const Row& row : take_sample(lines, separators[at])) {
      cut_rows[at] += row.size() > 1 ? 1 : 0;
      if (separators[at] != '\t') continue;
      const auto pieces = words(row[0]);
      tabs_mix_with_spaces |= row.size() == 1 && pieces.size() > 1 && number_in(pieces[0]);
      spaces_within_fields |= row.size() > 1 && pieces.size() > 1;
    }
  }
  if (spaces_separate && cut_rows[0] > 0 && tabs_mix_with_spaces && !spaces_within_fields) {
    return Fields::spaces;
  }
  const size_t most = std::ranges::max(cut_rows);
  for (size_t at = 0; at < separators.size(); ++at) {
    if (cut_rows[at] > 0 && 2 * cut_rows[at] >= most) return separators[at];
  }
  return ',';
}

size_t find_width(const Sample& rows, size_t least) {
  // A row of numbers says more than one of words, which may be a title. Among equals, the first.
  std::map<size_t, size_t> votes;
  for (const Row& row : rows) {
    if (row.size() >= least) votes[row.size()] += is_number(row[0]) ? 3 : filled(row) > 1 ? 2 : 1;
  }
  size_t usual = least;
  size_t most = 0;
  for (const Row& row : rows) {
    if (votes[row.size()] > most) most = votes[usual = row.size()];
  }
  size_t width = least;
  for (const Row& row : rows) {
    if (row.size() == usual && (filled(row) > 1 || !is_word(row[0]))) {
      width = std::max(width, filled(row));
    }
  }
  return width;
}

bool is_column_name(const std::string& cell) {
  static const auto known = words(
      "id index name node vertex entity user item source src from start head subject target dst "
      "dest destination to end tail object relation rel predicate type edgetype weight label "
      "class category feature feat");
  std::string key = without_digits(column_key(cell));
  if (key.size() > 2 && key.ends_with("id")) {
    if (lowercase(cell).ends_with("_id") || lowercase(cell).ends_with(" id")) return true;
    key.resize(key.size() - 2);
  }
  if (key.size() > 4 && key.ends_with("node")) key.resize(key.size() - 4);
  return std::ranges::count(known, key) > 0;
}

/// Whether nine in ten of the column's values pass, and there are at least `least`.
bool mostly(Body body, size_t column, size_t least, bool (*passes)(const std::string&)) {
  size_t present = 0;
  size_t passing = 0;
  for (const Row& row : body) {
    if (column >= row.size() || is_missing(std::string_view(row[column]))) continue;
    ++present;
    passing += passes(row[column]) ? 1 : 0;
  }
  return passing >= least && 10 * passing >= 9 * present;
}

/// Whether one of the row's first words is in another row too, as an id would be.
template <class Normalize>
bool recurs(const Row& row, Body body, Normalize normalize) {
  const auto start = [](const Row& cells) {
    return std::span(cells).first(std::min<size_t>(cells.size(), 3));
  };
  return std::ranges::any_of(body, [&](const Row& other) {
    return std::ranges::any_of(start(row), [&](const std::string& cell) {
      return is_word(cell) && std::ranges::count(start(other), normalize(cell), normalize) > 0;
    });
  });
}

enum class Guess { header, data, unsure };

Guess judge(const Row& row, Body below) {
  Sample body(below.begin(), below.end());
  std::erase(body, row);  // Files that were joined have their header more than once.
  const auto cells = std::span(row).first(filled(row));
  const bool seen_again = recurs(row, body, std::identity());
  if (std::ranges::any_of(cells, is_number)) {
    // pandas numbers the columns that have no names, and leaves its index's name empty.
    const bool numbered = row[0].empty() && cells.size() > 1 && row[1] == "0";
    const bool keyed = !has_digit(row[0]) && is_column_name(row[0]) && !seen_again;
    return numbered || keyed ? Guess::header : Guess::data;
  }
  const auto plain_name = [](const std::string& cell) {
    return is_column_name(cell) && !has_digit(cell);
  };
  if (!cells.empty() && std::ranges::all_of(cells, plain_name)) return Guess::header;
  if (seen_again) return Guess::data;
  const auto heads = [&](bool (*kind)(const std::string&), size_t least) {
    for (size_t column = 0; column < cells.size(); ++column) {
      if (is_word(cells[column]) && !kind(cells[column]) && mostly(body, column, least, kind)) {
        return true;
      }
    }
    return false;
  };
  if (heads(is_number, 1)) return Guess::header;
  if (recurs(row, body, without_digits)) return Guess::data;
  if (std::ranges::any_of(cells, is_column_name) || heads(has_digit, 2)) return Guess::header;
  const auto unlike_a_name = [](const std::string& cell) {
    return !is_word(cell) || cell.find_first_of("/:@<") != std::string::npos;
  };
  return std::ranges::any_of(cells, unlike_a_name) ? Guess::data : Guess::unsure;
}

bool fits(const Row& row, size_t width) {
  return row.size() >= width && filled(row) <= width;
}

/// The last of the first rows that is a header, and has only titles above it.
std::optional<size_t> find_header(Body rows, size_t width) {
  std::optional<size_t> header;
  for (size_t at = 0; at < std::min(rows.size(), most_titles); ++at) {
    const Row& row = rows[at];
    const Body body = rows.subspan(at + 1);
    if (at > 0 && row == rows[header.value_or(0)]) break;
    const bool lone = width > 1 && filled(row) == 1;
    if (fits(row, width) && !lone && judge(row, body) == Guess::header) header = at;
    const bool numbers_follow = mostly(body.subspan(body.size() / 2), 0, 1, is_number);
    const bool may_be_title =
        is_word(row[0]) &&
        (filled(row) != width || (numbers_follow && std::ranges::none_of(row, is_number)));
    if (!may_be_title) break;
  }
  return header;
}

size_t count_titles(Body rows, size_t width) {
  size_t titles = 0;
  for (; titles + 1 < std::min(rows.size(), most_titles); ++titles) {
    const Row& row = rows[titles];
    const Body body = rows.subspan(titles + 1);
    const bool apart =
        (width > 1 && filled(row) == 1) ||
        (!fits(row, width) && mostly(body.subspan(body.size() / 2), 0, 1, is_number));
    if (!apart || !is_word(row[0]) || recurs(row, body, std::identity())) break;
  }
  return titles;
}

}  // namespace

std::string column_key(std::string_view name) {
  std::string key = lowercase(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '.'; });
  return key;
}

Dialect find_dialect(Bytes& text, const TextHints& hints) {
  const std::string_view lines = first_lines(text);
  Dialect dialect{.separator = hints.separator ? *hints.separator
                                               : find_separator(lines, hints.spaces_separate)};
  const Sample rows = take_sample(lines, dialect.separator, text.name());
  if (rows.empty()) return dialect;
  dialect.width = find_width(rows, hints.least_columns);

  std::optional<size_t> header =
      hints.header == false ? std::nullopt : find_header(rows, dialect.width);
  dialect.titles = header ? *header : count_titles(rows, dialect.width);
  if (hints.header == true) header = dialect.titles;
  const Row& first = rows[dialect.titles];
  if (header && fits(first, dialect.width)) {
    dialect.names.assign(first.begin(), first.begin() + static_cast<ptrdiff_t>(dialect.width));
  }
  dialect.unsure = !header && !hints.header &&
                   judge(first, Body(rows).subspan(dialect.titles + 1)) == Guess::unsure;
  return dialect;
}

}  // namespace drover
