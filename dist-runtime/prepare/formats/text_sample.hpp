#pragma once

// The first rows of a text table, from which its dialect is detected.

#include "dist-runtime/prepare/formats/bytes.hpp"

namespace drover::prepare::text_sample {

using Row = std::vector<std::string>;
using Sample = std::vector<Row>;

/// Whole lines from the start of the text.
std::string_view first_lines(Bytes& text);
/// The comments above the first row, without their marks.
std::vector<std::string> leading_comments(std::string_view lines);
/// The rows before any fault, which the real reading will name. Given the file's name, it throws
/// for a fault in the first row, so that such a file does not pass for an empty one.
Sample take_sample(std::string_view lines, char separator, const std::string& file = "");
char find_separator(std::string_view lines, bool spaces_separate);

/// The row's length, without the empty cells with which spreadsheets pad it.
size_t filled(const Row& row);
bool is_number(const std::string& cell);
/// Neither a number nor a mark for a missing one.
bool is_word(const std::string& cell);

}  // namespace drover::prepare::text_sample
