#pragma once

#include "dist-runtime/prepare/formats/dates.hpp"
#include "dist-runtime/prepare/ingest/description.hpp"

namespace drover::prepare {

/// The formats that are numbers since 1970. Each unit is a thousandth of the one before.
inline const std::vector<std::string> unix_formats{"unix_s", "unix_ms", "unix_us", "unix_ns"};

/// Reads a column of dates. Without a format it takes what the column's values can only mean, and
/// refuses a value that could be read two ways.
class DateColumn {
 public:
  /// `format` is one of unix_formats, a format of strptime(3), or empty.
  DateColumn(TableSource table, size_t column, std::string format)
      : table_(std::move(table)), column_(column), format_(std::move(format)) {}

  /// A date; none for a gap.
  std::optional<graph::Time> read(const Rows& rows) { return read(rows, false); }
  /// The time of a node or an edge, which cannot be a gap. It may be a count of steps, which
  /// is taken for seconds, if the whole column is.
  graph::Time read_time(const Rows& rows);

 private:
  std::optional<graph::Time> read(const Rows& rows, bool takes_steps);
  graph::Time from_format(const Rows& rows) const;
  graph::Time from_text(const Rows& rows, std::string_view text);
  graph::Time from_number(const Rows& rows, double number);
  graph::Time from_unix(const Rows& rows, size_t unit) const;
  /// Looks through the column for a date that shows whether days or months come first.
  std::optional<bool> find_order() const;
  [[noreturn]] void refuse(const Rows& rows, std::string_view fault) const;

  TableSource table_;
  size_t column_;
  std::string format_;
  std::optional<bool> day_first_;
  std::optional<bool> compact_;  ///< Whether its numbers are dates, as 20250131 is.
  unsigned units_ = 0;           ///< A bit for each of unix_formats that its numbers have had.
  bool has_odd_number_ = false;  ///< One that is not between 1980 and 2100 in any unit.
  bool has_steps_ = false;       ///< A number that would be a date within three years of 1970.
  bool has_texts_ = false;
};

}  // namespace drover::prepare
