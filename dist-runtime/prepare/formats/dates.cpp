#include "dist-runtime/prepare/formats/dates.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

#include "base/format.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/formats/column_names.hpp"

namespace drover::prepare {
namespace {

using graph::Time;

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

/// The place from 1 of the name that `word` is, or abbreviates; 0 if there is none.
int find_name(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::ranges::find_if(
      names, [&](std::string_view name) { return word.size() >= 3 && name.starts_with(word); });
  return found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

std::optional<Time> midnight_of(int year, int month, int day) {
  if (year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31)
    return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() * ticks_per_day;
}

bool is_decimal_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_decimal_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// -1 for none, or too many.
int digits_value(std::string_view digits) {
  return parse_number<int>(digits).value_or(-1);
}

/// The digits behind a second's decimal point.
Time fraction_ticks(std::string_view digits) {
  Time ticks = 0;
  for (size_t at = 0; at < 6; ++at)
    ticks = ticks * 10 + (at < digits.size() ? digits[at] - '0' : 0);
  return ticks;
}

/// Takes a date apart into a time of day with its zone, a month's name, and up to three numbers.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  DateReadings scan() {
    while (!rest_.empty()) {
      if (!(is_decimal_digit(rest_[0]) ? scan_number() : skip(" -/.,:") || scan_word())) return {};
    }
    const auto [first, second, third] = numbers_;
    const auto on = [&](std::string_view year, int month, std::string_view day) {
      const auto midnight = year.size() == 4 && day.size() <= 2
                                ? midnight_of(digits_value(year), month, digits_value(day))
                                : std::nullopt;
      return midnight ? std::optional(*midnight + clock_.value_or(0)) : std::nullopt;
    };
    std::optional<Time> only;
    if (month_ > 0) {
      if (count_ == 1 && !clock_) only = on(first, month_, "1");
      if (count_ == 2)
        only = first.size() == 4 ? on(first, month_, second) : on(second, month_, first);
    } else if (first.size() == 4) {
      if (count_ == 3 || !clock_) only = on(first, digits_value(second), count_ == 3 ? third : "1");
    } else {
      return {.day_first = on(third, digits_value(second), first),
              .month_first = on(third, digits_value(first), second)};
    }
    return {.day_first = only, .month_first = only};
  }

 private:
  bool skip(std::string_view letters) {
    if (rest_.empty() || letters.find(rest_[0]) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string next_word() const {
    const auto is_ascii_letter = [](char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; };
    return lowercase({rest_.begin(), std::ranges::find_if_not(rest_, is_ascii_letter)});
  }

  /// Skips spaces, and takes the next word if it is in the list.
  bool skip_word(std::string_view list) {
    while (skip(" ")) {
    }
    const std::string word = next_word();
    if (!is_one_of(word, list)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool scan_word() {
    const std::string word = next_word();
    rest_.remove_prefix(word.size());
    if (is_one_of(word, "t st nd rd th at") || find_name(weekday_names, word) > 0) return true;
    return month_ == 0 && (month_ = find_name(month_names, word)) > 0;
  }

  bool scan_number() {
    const std::string_view digits = take_digits(rest_);
    if (!clock_ && digits.size() <= 2 && skip(":")) {
      const std::string_view minutes = take_digits(rest_);
      return scan_clock(digits, minutes, skip(":") ? take_digits(rest_) : "00");
    }
    // ISO 8601's basic format has no separators: 20250131T235959.
    if (!clock_ && count_ == 3 && (digits.size() == 4 || digits.size() == 6)) {
      return scan_clock(digits.substr(0, 2), digits.substr(2, 2),
                        digits.size() == 6 ? digits.substr(4) : "00");
    }
    if (count_ == 0 && digits.size() == 8) {
      numbers_ = {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6)};
      count_ = 3;
      return true;
    }
    if (count_ == numbers_.size() || digits.size() > 4) return false;
    numbers_.at(count_++) = digits;
    return true;
  }

  bool scan_clock(std::string_view hours, std::string_view minutes, std::string_view seconds) {
    if (minutes.size() != 2 || seconds.size() != 2 || minutes > "59" || seconds > "60")
      return false;
    const bool has_fraction = rest_.size() > 1 && is_decimal_digit(rest_[1]) && skip(".,");
    const Time fraction = has_fraction ? fraction_ticks(take_digits(rest_)) : 0;
    Time hour = digits_value(hours);
    if (const bool morning = skip_word("am"); morning || skip_word("pm")) {
      if (hour > 12) return false;
      hour = hour % 12 + (morning ? 0 : 12);
    }
    const std::optional<Time> ahead = scan_zone();
    if (hour > 23 || !ahead) return false;
    const Time minute = hour * 60 + digits_value(minutes) - *ahead;
    clock_ = (minute * 60 + digits_value(seconds)) * ticks_per_second + fraction;
    return true;
  }

  /// The minutes by which the zone is ahead of UTC.
  std::optional<Time> scan_zone() {
    skip_word("z utc gmt ut");
    const bool behind = rest_.starts_with('-');
    if (!skip("+-")) return 0;
    std::string_view hours = take_digits(rest_);
    std::string_view minutes = skip(":") ? take_digits(rest_) : "00";
    if (hours.size() == 4) {
      minutes = hours.substr(2);
      hours.remove_suffix(2);
    }
    if (hours.empty() || hours.size() > 2 || digits_value(hours) > 18 || minutes.size() != 2 ||
        minutes > "59" || rest_.starts_with(':'))
      return std::nullopt;
    // Go, Java and JavaScript add the zone's name, which says no more.
    const std::string_view name = trim(rest_);
    if (count_ + (month_ > 0 ? 1 : 0) == 3 && name.size() > 2 && !is_decimal_digit(name[0]))
      rest_ = {};
    return (behind ? -1 : 1) * (digits_value(hours) * 60 + digits_value(minutes));
  }

  std::string_view rest_;
  std::array<std::string_view, 3> numbers_;
  size_t count_ = 0;
  int month_ = 0;
  std::optional<Time> clock_;  ///< Since midnight in UTC, so perhaps negative.
};

}  // namespace

DateReadings parse_date(std::string_view text) {
  return DateScanner(text).scan();
}

std::optional<Time> parse_date(std::string_view text, const std::string& format) {
  const std::string whole(text);
  std::tm parts{.tm_mday = 1, .tm_year = 70};
  const size_t split = format.find("%f");
  const char* rest = strptime(whole.c_str(), format.substr(0, split).c_str(), &parts);
  Time fraction = 0;
  if (rest != nullptr && split != std::string::npos) {
    std::string_view after = rest;
    const std::string_view digits = take_digits(after);
    fraction = fraction_ticks(digits);
    rest = strptime(rest + digits.size(), format.c_str() + split + 2, &parts);
  }
  // To strptime, %Y may be the year 25.
  if (rest != whole.c_str() + whole.size() || parts.tm_year < 100 - 1900 || parts.tm_year > 9999)
    return std::nullopt;
  const auto midnight = midnight_of(parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
  if (!midnight) return std::nullopt;
  const Time second = (parts.tm_hour * 60 + parts.tm_min) * 60 + parts.tm_sec - parts.tm_gmtoff;
  return *midnight + second * ticks_per_second + fraction;
}

std::string format_date(Time time) {
  const Time fraction = (time % ticks_per_second + ticks_per_second) % ticks_per_second;
  const std::time_t seconds = time / ticks_per_second - (time % ticks_per_second < 0 ? 1 : 0);
  std::tm parts{};
  std::array<char, 64> text{};
  gmtime_r(&seconds, &parts);
  const std::string whole(text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts));
  return fraction == 0 ? whole : strf("{}.{:06}", whole, fraction);
}

}  // namespace drover::prepare
