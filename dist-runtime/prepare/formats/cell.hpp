#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace drover::prepare {

/// One value of a table, as its file holds it. An empty field and a null hold nothing.
using Cell = std::variant<std::monostate, std::string_view, int64_t, double>;

/// The cell as a number. Also parses text, including "+1", "1e-3", "nan" and "inf".
std::optional<double> number_in(const Cell& cell);
/// The cell as an integer. Also takes 3.0, as a program that writes only floats spells it.
std::optional<int64_t> whole_number_in(const Cell& cell);
/// Whether the cell is empty, NaN, or a word for a missing value such as "NA".
bool is_missing(const Cell& cell);
/// Whether the text begins with one of a spreadsheet's errors, such as "#REF!".
bool is_spreadsheet_error(std::string_view text);
std::string text_of(const Cell& cell);
/// 0 and 1 in any type, or "true" and "false" in any case.
std::optional<bool> boolean_in(const Cell& cell);
/// The value of a 16-bit float.
double from_half(uint16_t bits);

}  // namespace drover::prepare
