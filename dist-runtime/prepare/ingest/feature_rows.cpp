#include "dist-runtime/prepare/ingest/feature_rows.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {

std::vector<std::string_view> vector_elements(std::string_view text) {
  constexpr std::string_view between = "[](){},;| \t\r\n";
  std::vector<std::string_view> pieces;
  for (size_t at = text.find_first_not_of(between); at != std::string_view::npos;) {
    const size_t end = text.find_first_of(between, at);
    pieces.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(between, end);
  }
  return pieces;
}

namespace {

/// 1 for a field that may be one number, such as "1,5" or "1,234,567.5".
size_t width_of(std::string_view text) {
  const auto pieces = vector_elements(text);
  if (pieces.size() < 2 || !std::ranges::all_of(pieces, [](std::string_view piece) {
        return number_in(piece) || is_missing(piece);
      }))
    return 1;
  if (text[0] == '[' || text[0] == '(' || text[0] == '{') return pieces.size();
  const auto is_thousands = [](std::string_view piece) {
    return std::min(piece.find('.'), piece.size()) == 3 && piece[0] != '-';
  };
  const bool decimal_comma = contains(text, ",") && !contains(pieces.back(), ".") &&
                             !contains(text, ", ") && std::ranges::count(text, ',') == 1;
  return decimal_comma || std::ranges::all_of(std::span(pieces).subspan(1), is_thousands)
             ? 1
             : pieces.size();
}

}  // namespace

std::vector<FeatureRows::Column> FeatureRows::measure(const TableSource& table,
                                                      std::span<const size_t> columns) {
  std::vector<Column> found(columns.size());
  std::ranges::transform(columns, found.begin(),
                         [](size_t number) { return Column{.number = number}; });
  std::vector<bool> seen(columns.size());
  size_t unseen = columns.size();
  const auto rows = table.open();
  for (int row = 0; row < 2000 && unseen > 0 && rows->next(); ++row) {
    for (size_t at = 0; at < columns.size(); ++at) {
      const Cell cell = rows->cell(columns[at]);
      if (seen[at] || is_missing(cell)) continue;
      if (const auto* text = std::get_if<std::string_view>(&cell))
        found[at].width = width_of(*text);
      seen[at] = true;
      --unseen;
    }
  }
  return found;
}

FeatureRows::FeatureRows(const TableSource& table, std::vector<Column> columns, bool zero_missing)
    : rows_(table.open()),
      columns_(std::move(columns)),
      whole_(columns_.size() == rows_->shape().width &&
             std::ranges::is_sorted(columns_, {}, &Column::number)),
      zero_missing_(zero_missing) {
  for (const Column& column : columns_) row_.resize(row_.size() + column.width);
}

std::span<const float> FeatureRows::next() {
  if (!rows_->next()) return {};
  if (const auto stored = rows_->floats(); whole_ && !stored.empty()) {
    uint32_t odd = 0;  // No early exit, so that the loop vectorises.
    for (const float value : stored)
      odd |= (~std::bit_cast<uint32_t>(value) & 0x7f800000) == 0 ? 1 : 0;
    if (odd == 0) return stored;
  }
  float* out = row_.data();
  for (const Column& column : columns_) {
    const Cell cell = rows_->cell(column.number);
    if (column.width == 1) {
      *out = read(cell, column.number);
    } else {
      read_vector(cell, column, out);
    }
    out += column.width;
  }
  return row_;
}

void FeatureRows::read_vector(const Cell& cell, Column column, float* out) {
  const std::string text = text_of(cell);
  const auto pieces = vector_elements(text);
  if (pieces.size() != column.width && !is_missing(cell)) {
    rows_->refuse(strf("the vector in column {} has {}, and the first has {}",
                       rows_->describe_column(column.number), counted(pieces.size(), "value"),
                       column.width));
  }
  for (size_t at = 0; at < column.width; ++at)
    out[at] = read(pieces.size() == column.width ? Cell(pieces[at]) : cell, column.number);
}

float FeatureRows::read(const Cell& cell, size_t column) {
  if (const auto value = static_cast<float>(number_in(cell).value_or(NAN)); std::isfinite(value))
    return value;
  if (const auto truth = boolean_in(cell)) return *truth ? 1 : 0;
  if (is_missing(cell) && zero_missing_) {
    ++zeroed_;
    return 0;
  }
  const std::string text = text_of(cell);
  rows_->refuse(strf("the feature in column {} is {}{}", rows_->describe_column(column),
                     text.empty() ? "missing" : in_quotes(text),
                     is_missing(cell)  ? "; --missing-features zero takes such values for 0"
                     : number_in(cell) ? ", which is not a finite 32-bit number"
                     : contains(text, ",")
                         ? "; write numbers with a decimal point and nothing between thousands, "
                           "and a vector in brackets"
                         : ", which is not a number; FILE:COLUMN,COLUMN names the features"));
}

}  // namespace drover::prepare
