#include "dist-runtime/prepare/formats/cell.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace drover::prepare {

using namespace std::string_view_literals;

std::optional<double> number_in(const Cell& cell) {
  if (const auto* real = std::get_if<double>(&cell)) return *real;
  if (const auto* integer = std::get_if<int64_t>(&cell)) return static_cast<double>(*integer);
  const auto* held = std::get_if<std::string_view>(&cell);
  if (held == nullptr) return std::nullopt;
  const std::string_view text = held->starts_with('+') ? held->substr(1) : *held;
  double number = 0;
  const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::optional<int64_t> whole_number_in(const Cell& cell) {
  if (const auto* integer = std::get_if<int64_t>(&cell)) return *integer;
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    if (const auto integer = parse_number<int64_t>(*text)) return integer;
  }
  const auto real = number_in(cell);
  if (!real || *real != std::floor(*real) || std::abs(*real) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*real);
}

bool is_missing(const Cell& cell) {
  static constexpr std::array words{""sv,     "nan"sv,  "-nan"sv, "na"sv, "n/a"sv, "#n/a"sv,
                                    "null"sv, "none"sv, "<na>"sv, "?"sv,  "\\n"sv};
  return std::visit(
      Overloaded{[](std::monostate) { return true; },
                 [](std::string_view text) {
                   return text.size() <= 4 && std::ranges::count(words, lowercase(text)) > 0;
                 },
                 [](int64_t) { return false; }, [](double real) { return std::isnan(real); }},
      cell);
}

bool is_spreadsheet_error(std::string_view text) {
  static constexpr std::array errors{"#N/A",   "#DIV/0!", "#VALUE!", "#REF!",
                                     "#NAME?", "#NUM!",   "#NULL!"};
  return text.starts_with('#') &&
         std::ranges::any_of(errors, [&](const char* error) { return text.starts_with(error); });
}

std::optional<bool> boolean_in(const Cell& cell) {
  if (const auto number = number_in(cell); number == 0 || number == 1) return number == 1;
  const std::string word = lowercase(text_of(cell));
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(fraction + 1024, exponent - 25);
  return bits >> 15 == 0 ? size : -size;
}

std::string text_of(const Cell& cell) {
  return std::visit(Overloaded{[](std::monostate) { return std::string(); },
                               [](const auto& value) { return strf("{}", value); }},
                    cell);
}

}  // namespace drover::prepare
