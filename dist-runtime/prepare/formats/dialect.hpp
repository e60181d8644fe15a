#pragma once

// How a text table is laid out, detected from its first rows.

#include <set>

#include "dist-runtime/prepare/formats/bytes.hpp"
#include "dist-runtime/prepare/formats/column_names.hpp"

namespace drover::prepare {

/// What the user, or the place of the file in a known layout, has settled.
struct TextHints {
  std::optional<char> separator;
  std::optional<bool> header;
  size_t least_columns = 1;
  bool spaces_separate = true;
  std::string role = "edges";         ///< This table's name in --header.
  std::set<std::string> known_names;  ///< The column_key() of names that the header should have.
};

struct Dialect {
  char separator = ',';
  size_t width = 0;
  size_t titles = 0;               ///< Rows above the table.
  std::vector<std::string> names;  ///< The header's column names, if there is a header.
  bool short_header = false;       ///< The header lacks the first column's name.
  bool unsure = false;             ///< Little shows whether the first row is a header or data.
  std::optional<uint64_t> count;   ///< The row count, if a line above the rows gives it.
  std::vector<std::string> comments;
  bool ragged = false;
};

/// Detects the dialect by peeking, and so consumes none of `text`.
Dialect find_dialect(Bytes& text, const TextHints& hints);

}  // namespace drover::prepare
