#include "dist-runtime/prepare/describe/profile.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/encode/sketches.hpp"
#include "dist-runtime/prepare/formats/dates.hpp"
#include "dist-runtime/prepare/ingest/feature_rows.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

constexpr size_t sampled_values = 8192;
constexpr uint64_t most_profiled_cells = 50'000'000;

/// "31/01/25" and the like.
bool is_date_like(std::string_view text) {
  const std::string_view day = text.substr(0, text.find(' '));
  return day.size() >= 6 && day.size() <= 10 &&
         day.find_first_not_of("0123456789/.-") == std::string_view::npos &&
         std::ranges::count_if(day, [](char letter) { return letter < '0'; }) == 2;
}

void profile_date(ColumnProfile& column, std::string_view text) {
  const auto [day_first, month_first] = parse_date(text);
  column.dates = day_first || month_first;
  column.shows_date_order |= day_first.has_value() != month_first.has_value();
  if (day_first && month_first && day_first != month_first && column.two_way_date.empty())
    column.two_way_date = text;
}

void profile_vector(ColumnProfile& column, std::string_view text) {
  const auto elements = vector_elements(text);
  if (column.vector_length == 0) column.vector_length = elements.size();
  // "1,5" and "1,234,567" are numbers in some countries.
  const bool plain = text.starts_with('[') || text.starts_with('(') || elements.size() > 3;
  column.vectors = plain && elements.size() == column.vector_length &&
                   std::ranges::all_of(elements, [](std::string_view element) {
                     return number_in(element) || is_missing(element);
                   });
}

void profile_cell(ColumnProfile& column, const Cell& cell) {
  // Among words, "NA" may be one of them.
  if (is_missing(cell) &&
      (cell != Cell(std::string_view("NA")) || column.numbers || column.dates)) {
    ++column.gaps;
    return;
  }
  ++column.values;
  column.booleans = column.booleans && boolean_in(cell);
  if (const auto number = number_in(cell)) {
    const auto whole = whole_number_in(cell);
    ++column.numeric_values;
    column.dates = column.vectors = false;
    column.integers &= whole.has_value();
    column.least = std::min(column.least, *number);
    column.most = std::max(column.most, *number);
    if (column.can_be_key()) column.distinct.add(text_of(whole ? Cell(*whole) : cell));
    return;
  }
  const auto text = std::get<std::string_view>(cell);
  if (std::exchange(column.numbers, false)) column.first_word = text;
  column.integers = false;
  if (column.dates) profile_date(column, text);
  if (column.vectors) profile_vector(column, text);
  column.date_like_values += is_date_like(text) ? 1 : 0;
  column.lists +=
      text.starts_with('[') || text.find_first_of("|;") != std::string_view::npos ? 1 : 0;
  column.with_commas += contains(text, ",") ? 1 : 0;
  column.with_spaces += contains(text, " ") ? 1 : 0;
  column.distinct.add(text);
}

std::unique_ptr<Rows> open_with_header(const std::string& pattern, Workspace& workspace) {
  const InputOptions options;
  const Sources sources{.options = options, .workspace = workspace};
  TableHints hints = sources.hints(TableRole::features);
  hints.text.header = true;
  hints.joins_by_name = true;
  hints.ragged_columns = sources.open(pattern, hints).open()->shape().names;
  auto rows = sources.open(pattern, hints).open();
  const TableShape& shape = rows->shape();
  if (shape.width == 0) rows->refuse("the file has no rows; leave it out");
  if (shape.names.empty() || number_in(std::string_view(shape.names[0]))) {
    rows->refuse(
        "it has no header to say what its columns are; add one, or if it is a plain list of "
        "edges, give it to `drover partition` as it is");
  }
  return rows;
}

}  // namespace

void DistinctSample::add(std::string_view value) {
  const uint64_t hash = feature_hash(value);
  if (hash > limit_) return;
  has_repeats_ |= !hashes_.insert(hash).second;
  if (hashes_.size() <= sampled_values) return;
  hashes_.erase(std::prev(hashes_.end()));
  limit_ = *hashes_.rbegin();
}

double DistinctSample::count() const {
  return static_cast<double>(hashes_.size()) * (0x1p64 / static_cast<double>(limit_));
}

std::optional<double> DistinctSample::share_in(const DistinctSample& other) const {
  double compared = 0;
  double shared = 0;
  for (const uint64_t hash : hashes_) {
    if (hash > other.limit_) break;
    ++compared;
    shared += other.hashes_.contains(hash) ? 1 : 0;
  }
  return compared > 0 ? std::optional(shared / compared) : std::nullopt;
}

TableProfile profile_table(const std::string& pattern, Workspace& workspace) {
  const auto rows = open_with_header(pattern, workspace);
  const std::vector<std::string>& names = rows->shape().names;
  TableProfile table{.files = {pattern}};
  for (size_t number = 0; number < names.size(); ++number) {
    if (number > 0 && !names[number].empty() && names[number] == names[number - 1]) {
      ++table.columns.back().vector_length;
    } else {
      table.columns.push_back({.name = names[number], .number = number});
    }
  }
  // Parquet's vectors are columns of one name.
  std::vector<ColumnProfile*> scalars;
  for (ColumnProfile& column : table.columns) {
    if (column.vector_length == 0) {
      scalars.push_back(&column);
    } else {
      column = {.name = column.name,
                .number = column.number,
                .values = 1,
                .numbers = false,
                .integers = false,
                .booleans = false,
                .dates = false};
    }
  }
  for (; table.rows * names.size() < most_profiled_cells && rows->next(); ++table.rows) {
    for (ColumnProfile* column : scalars) profile_cell(*column, rows->cell(column->number));
  }
  table.is_whole = table.rows * names.size() < most_profiled_cells;
  if (table.rows == 0) rows->refuse("the file has no rows; leave it out");
  return table;
}

}  // namespace drover::prepare
