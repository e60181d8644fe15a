// Dates and times, as text spells them. One without a zone is in UTC.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dist-runtime/graph/times.hpp"

namespace drover::prepare {

inline constexpr graph::Time ticks_per_second = 1'000'000;
inline constexpr graph::Time ticks_per_day = 86'400 * ticks_per_second;

/// What a text can mean. The two differ only for dates such as 01/02/2025 and 13/02/2025, and both
/// are empty for a text that is no date.
struct DateReadings {
  std::optional<graph::Time> day_first;
  std::optional<graph::Time> month_first;
};

/// Reads ISO 8601, RFC 2822 and their usual variants. The year must have four digits.
DateReadings parse_date(std::string_view text);
/// Reads a date in a format of strptime(3), in which %f is a fraction of a second.
std::optional<graph::Time> parse_date(std::string_view text, const std::string& format);
/// "2025-01-31 23:59:59", with a fraction if there is one.
std::string format_date(graph::Time time);

}  // namespace drover::prepare
