#include "dist-runtime/prepare/formats/dialect.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "dist-runtime/prepare/formats/cell.hpp"
#include "dist-runtime/prepare/formats/text_sample.hpp"

namespace drover::prepare {
namespace {

using namespace text_sample;
using Body = std::span<const Row>;

constexpr size_t most_titles = 20;

bool has_digit(const std::string& cell) {
  return cell.find_first_of("0123456789") != std::string::npos;
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](char c) { return c >= '0' && c <= '9'; });
  return text;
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

/// Whether the items are consecutive numbers.
template <class Items, class Text>
bool counts_from(int number, const Items& items, Text text) {
  return std::ranges::all_of(
      items, [&](const auto& item) { return text(item) == std::to_string(number++); });
}

enum class Guess { header, likely_header, likely_data, data };

Guess judge(const Row& row, Body below) {
  Sample body(below.begin(), below.end());
  std::erase(body, row);  // Files that were joined have their header more than once.
  const auto cells = std::span(row).first(filled(row));
  const bool seen_again = recurs(row, body, std::identity());
  if (std::ranges::any_of(cells, is_number)) {
    // pandas numbers the columns that have no names, and leaves its index's name empty.
    const bool numbered = row[0].empty() && cells.size() > 1 && row[1] == "0";
    const bool keyed = !has_digit(row[0]) && is_column_name(row[0]) && !seen_again;
    const bool above_words =
        cells.size() > 1 && counts_from(0, cells, std::identity()) && mostly(body, 0, 2, is_word);
    if (numbered || keyed || above_words) return Guess::header;
    return cells.size() > 2 && counts_from(0, cells, std::identity()) ? Guess::likely_data
                                                                      : Guess::data;
  }
  const auto plain_name = [](const std::string& cell) {
    return is_column_name(cell) && !has_digit(cell);
  };
  if (!cells.empty() && std::ranges::all_of(cells, plain_name)) return Guess::header;
  if (std::ranges::any_of(cells, is_export_column)) return Guess::header;
  if (seen_again) return Guess::data;
  const auto heads = [&](bool (*kind)(const std::string&), size_t least, size_t columns) {
    for (size_t column = 0; column < std::min(cells.size(), columns); ++column) {
      if (is_word(cells[column]) && !kind(cells[column]) && mostly(body, column, least, kind)) {
        return true;
      }
    }
    return false;
  };
  if (heads(is_number, 1, 2)) return Guess::header;
  const bool named = std::ranges::any_of(cells, is_column_name);
  if (heads(is_number, 1, cells.size())) return named ? Guess::header : Guess::likely_header;
  if (recurs(row, body, without_digits)) return Guess::data;
  if (named || heads(has_digit, 2, cells.size())) return Guess::likely_header;
  const auto unlike_a_name = [](const std::string& cell) {
    return !is_word(cell) || cell.find_first_of("/:@<") != std::string::npos;
  };
  return std::ranges::any_of(cells, unlike_a_name) ? Guess::data : Guess::likely_data;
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
    if (fits(row, width) && !lone && judge(row, body) <= Guess::likely_header) header = at;
    const bool numbers_follow = mostly(body.subspan(body.size() / 2), 0, 1, is_number);
    const bool may_be_title =
        is_word(row[0]) &&
        (filled(row) != width || (numbers_follow && std::ranges::none_of(row, is_number)));
    if (!may_be_title) break;
  }
  return header;
}

/// The first row that has most of the names.
std::optional<size_t> find_known_header(Body rows, size_t width,
                                        const std::set<std::string>& names) {
  for (size_t at = 0; at < std::min(rows.size(), most_titles) && !names.empty(); ++at) {
    const auto known = std::ranges::count_if(
        rows[at], [&](const std::string& cell) { return names.contains(column_key(cell)); });
    if (fits(rows[at], width) && 2 * known > std::ssize(names)) return at;
  }
  return std::nullopt;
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

Dialect find_dialect(Bytes& text, const TextHints& hints) {
  const std::string_view lines = first_lines(text);
  Dialect dialect{.separator = hints.separator ? *hints.separator
                                               : find_separator(lines, hints.spaces_separate)};
  Sample rows = take_sample(lines, dialect.separator, text.name());
  if (rows.empty()) return dialect;
  dialect.width = find_width(rows, hints.least_columns);
  dialect.comments = leading_comments(lines);
  if (hints.role == "edges" && dialect.width > 1 && rows.size() > 1 && rows[0].size() == 1) {
    dialect.count = parse_number<uint64_t>(rows[0][0]);
    if (dialect.count) rows.erase(rows.begin());
  }
  std::set<size_t> lengths;
  for (const Row& row : rows) {
    if (std::ranges::all_of(row, is_number)) lengths.insert(row.size());
  }
  dialect.ragged = lengths.size() > 3;

  // R's write.table numbers the rows, and has no name for that column.
  if (rows.size() > 1 && rows[0].size() + 1 == dialect.width && dialect.width > 2 &&
      counts_from(1, Body(rows).subspan(1), [](const Row& row) { return row[0]; })) {
    dialect.names = rows[0];
    dialect.names.emplace(dialect.names.begin());
    dialect.short_header = true;
    return dialect;
  }
  std::optional<size_t> header;
  if (hints.header != false) header = find_known_header(rows, dialect.width, hints.known_names);
  if (hints.header != false && !header) header = find_header(rows, dialect.width);
  dialect.titles = header ? *header : count_titles(rows, dialect.width);
  if (hints.header == true) header = dialect.titles;
  const Row& first = rows[dialect.titles];
  if (header && fits(first, dialect.width)) {
    dialect.names.assign(first.begin(), first.begin() + static_cast<ptrdiff_t>(dialect.width));
  }
  const Guess guess = judge(first, Body(rows).subspan(dialect.titles + 1));
  dialect.unsure = !hints.header && guess == (header ? Guess::likely_header : Guess::likely_data);
  return dialect;
}

}  // namespace drover::prepare
