#include "dist-runtime/prepare/ingest/date_column.hpp"

#include <bit>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

constexpr std::array<double, 4> units_per_second{1, 1e3, 1e6, 1e9};
/// The year 5138 in seconds, and 1973 in milliseconds.
constexpr double most_of_a_unit = 1e11;

/// Reads 20250131, 202501312359 or 20250131235959.
std::optional<graph::Time> compact_date(const Cell& cell) {
  std::string digits = std::to_string(whole_number_in(cell).value_or(0));
  if ((digits.size() != 8 && digits.size() != 12 && digits.size() != 14) || digits < "19" ||
      digits > "22")
    return std::nullopt;
  return parse_date(digits.insert(8, "T")).day_first;
}

}  // namespace

std::optional<graph::Time> DateColumn::read(const Rows& rows, bool takes_steps) {
  const Cell cell = rows.cell(column_);
  if (is_missing(cell) || cell == Cell(std::string_view("NaT"))) return std::nullopt;
  if (!format_.empty()) return from_format(rows);
  const auto number = number_in(cell);
  const graph::Time time =
      number ? from_number(rows, *number) : from_text(rows, std::get<std::string_view>(cell));
  has_texts_ |= !number;
  if (has_steps_ && has_texts_)
    refuse(rows, "and those above it are dates as well as small numbers; write them alike");
  if (has_steps_ && !takes_steps) {
    refuse(rows,
           "could be a year, a spreadsheet's day or Unix time; write it as 2025-01-31, or say "
           "date_format = \"unix_s\", or give the column the kind \"number\"");
  }
  return time;
}

graph::Time DateColumn::from_format(const Rows& rows) const {
  const Cell cell = rows.cell(column_);
  const auto unit =
      static_cast<size_t>(std::ranges::find(unix_formats, format_) - unix_formats.begin());
  if (unit < unix_formats.size() && number_in(cell)) return from_unix(rows, unit);
  const std::string text = text_of(cell);
  if (const auto time = unit < unix_formats.size() ? std::nullopt : parse_date(text, format_))
    return *time;
  // A table may have files of another format, such as Parquet, whose dates leave no doubt.
  const DateReadings readings = parse_date(text);
  const bool is_iso = text.size() >= 10 && text[4] == '-' && !format_.starts_with("%Y");
  if (is_iso && readings.day_first) return *readings.day_first;
  refuse(rows,
         strf("does not match date_format {}; mend the one or the other", in_quotes(format_)));
}

graph::Time DateColumn::read_time(const Rows& rows) {
  if (const auto time = read(rows, true)) return *time;
  rows.refuse(
      strf("the time in column {} is missing, so it is unknown which examples may see this "
           "row; give it one, or remove the row",
           rows.describe_column(column_)));
}

graph::Time DateColumn::from_text(const Rows& rows, std::string_view text) {
  const auto [day_first, month_first] = parse_date(text);
  if (!day_first && !month_first) {
    refuse(rows,
           "cannot be read; write it as 2025-01-31 23:59:59, with any zone as +01:00, or state the "
           "format, as in date_format = \"%d/%m/%y %H:%M\"");
  }
  if (day_first && day_first == month_first) return *day_first;
  if (!day_first_) day_first_ = find_order();
  if (!day_first_) {
    const char between = text[std::min(text.find_first_of("/.-"), text.size() - 1)];
    const auto colons = std::ranges::count(text, ':');
    const char* clock = colons == 0 ? "" : colons == 1 ? " %H:%M" : " %H:%M:%S";
    refuse(rows, strf("could have its day or its month first; state which, as in date_format = "
                      "\"%d{0}%m{0}%Y{1}\" or \"%m{0}%d{0}%Y{1}\"",
                      between, clock));
  }
  if (const auto time = *day_first_ ? day_first : month_first) return *time;
  refuse(rows, strf("has its {} first, and an earlier one its {}; write them alike",
                    *day_first_ ? "month" : "day", *day_first_ ? "day" : "month"));
}

std::optional<bool> DateColumn::find_order() const {
  for (const auto rows = table_.open(); rows->next();) {
    const auto [day_first, month_first] = parse_date(text_of(rows->cell(column_)));
    if (day_first.has_value() != month_first.has_value()) return day_first.has_value();
  }
  return std::nullopt;
}

graph::Time DateColumn::from_number(const Rows& rows, double number) {
  if (compact_ != false) {
    const auto date = compact_date(rows.cell(column_));
    if (compact_ && !date) {
      refuse(rows,
             "is not a date, as the numbers above it seem to be; mend it, or say date_format = "
             "\"unix_s\" or \"unix_ms\" if they count from 1970");
    }
    compact_ = date.has_value();
    if (date) return *date;
  }
  size_t unit = 0;
  while (unit + 1 < units_per_second.size() &&
         std::abs(number) >= most_of_a_unit * units_per_second.at(unit))
    ++unit;
  if (number != 0) {
    const double years = number / units_per_second.at(unit) / (365.25 * 86'400);
    has_odd_number_ |= years < 10 || years > 130;
    has_steps_ |= std::abs(years) < 3;
    units_ |= 1U << unit;
  }
  if (has_odd_number_ && !std::has_single_bit(units_)) {
    refuse(rows, strf("and those above it could be in several units; state one, as in "
                      "date_format = \"{}\"",
                      unix_formats.at(std::bit_width(units_) - 1)));
  }
  return from_unix(rows, unit);
}

graph::Time DateColumn::from_unix(const Rows& rows, size_t unit) const {
  const Cell cell = rows.cell(column_);
  const double seconds = number_in(cell).value_or(NAN) / units_per_second.at(unit);
  if (std::isnan(seconds) || std::abs(seconds) > 2.6e11)
    refuse(rows, "is thousands of years from 1970; mend it, or state another unit in date_format");
  const auto whole = whole_number_in(cell);
  if (!whole) return std::llround(seconds * ticks_per_second);
  const auto per_second = static_cast<int64_t>(units_per_second.at(unit));
  if (per_second <= ticks_per_second) return *whole * (ticks_per_second / per_second);
  return *whole / 1000 - (*whole % 1000 < 0 ? 1 : 0);
}

void DateColumn::refuse(const Rows& rows, std::string_view fault) const {
  rows.refuse(strf("the date {} in column {} {}", in_quotes(text_of(rows.cell(column_))),
                   rows.describe_column(column_), fault));
}

}  // namespace drover::prepare
