#pragma once

// Predictions and embeddings, as the rows of CSV and .npy files.

#include <span>
#include <string>

namespace drover::train {

/// Appends a field, in quotes if a reader would otherwise take it for something else.
void append_csv_field(std::string& line, std::string_view text);
/// Whether a spreadsheet would take the text for a formula.
bool is_formula(std::string_view text);
/// The shortest text that reads back as the same value.
void append_csv_number(std::string& line, float value);

/// The characters of UTF-8 text. A byte that is not part of any stands for itself, as under
/// Python's "surrogateescape".
std::u32string to_characters(std::string_view text);

template <class Value>
void append_raw(std::string& bytes, std::span<const Value> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

/// One element of NumPy's type "<U`width`".
void append_npy_text(std::string& bytes, std::string_view text, size_t width);

}  // namespace drover::train
