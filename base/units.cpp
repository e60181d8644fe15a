#include "base/units.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

/// Takes one "NUMBER UNIT" off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  text = trim(text.substr(static_cast<size_t>(end - text.data())));
  const std::string name = lowercase(text.substr(0, text.find_first_of("0123456789 ")));
  text = trim(text.substr(name.size()));
  for (const Unit& unit : units) {
    if (unit.name == name) return number * unit.factor;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  static constexpr auto units = std::to_array<Unit>({{"ms", 1},
                                                     {"s", 1e3},
                                                     {"sec", 1e3},
                                                     {"m", 60e3},
                                                     {"min", 60e3},
                                                     {"h", 3600e3},
                                                     {"d", 864e5}});
  constexpr double ten_years = 3650 * 864e5;
  text = trim(text);
  if (text.empty()) return std::nullopt;
  double total = 0;
  while (!text.empty()) {
    const auto quantity = take_quantity(text, units);
    if (!quantity) return std::nullopt;
    total += *quantity;
  }
  if (total > ten_years) return std::nullopt;
  return Duration(std::llround(total));
}

std::optional<uint64_t> parse_size(std::string_view text) {
  static constexpr auto units = std::to_array<Unit>({{"b", 1},
                                                     {"k", 0x1p10},
                                                     {"kib", 0x1p10},
                                                     {"kb", 1e3},
                                                     {"m", 0x1p20},
                                                     {"mib", 0x1p20},
                                                     {"mb", 1e6},
                                                     {"g", 0x1p30},
                                                     {"gib", 0x1p30},
                                                     {"gb", 1e9},
                                                     {"t", 0x1p40},
                                                     {"tib", 0x1p40},
                                                     {"tb", 1e12}});
  text = trim(text);
  const auto bytes = take_quantity(text, units);
  if (!bytes || !text.empty() || *bytes > 0x1p60) return std::nullopt;
  return static_cast<uint64_t>(*bytes);
}

std::string format_duration(double seconds) {
  if (seconds < 0.9995) return strf("{:.0f}ms", std::max(seconds, 0.0) * 1000);
  if (seconds < 9.95) return strf("{:g}s", std::round(seconds * 10) / 10);
  const auto whole = std::llround(seconds);
  if (whole < 60) return strf("{}s", whole);
  if (whole < 3600) return strf("{}m{:02}s", whole / 60, whole % 60);
  return strf("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string format_size(uint64_t bytes) {
  static constexpr std::array names{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1023.5; ++unit) value /= 1024;
  return strf("{:g} {}", value < 100 ? std::round(value * 10) / 10 : std::round(value),
              names[unit]);
}

std::string format_metric(double value, int decimals) {
  return value > 0 && value < 0.005 ? strf("{:.3g}", value) : strf("{:.{}f}", value, decimals);
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

}  // namespace drover
