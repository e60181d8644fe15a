#pragma once

// How a text table is laid out, judged from its first rows.

#include "dist-runtime/prepare/formats/bytes.hpp"
#include "dist-runtime/prepare/formats/column_names.hpp"

namespace drover {

/// What the user, or the place of the file in a known layout, has settled.
struct TextHints {
  std::optional<char> separator;
  std::optional<bool> header;
  size_t least_columns = 1;
  bool spaces_separate = true;
  std::string role = "edges";  ///< What --header calls this table.
};

struct Dialect {
  char separator = ',';
  size_t width = 0;
  size_t titles = 0;               ///< Rows above the table.
  std::vector<std::string> names;  ///< Those of its header, if it has one.
  bool short_header = false;       ///< It lacks the first name.
  bool unsure = false;             ///< Little shows whether the first row is a header or data.
  std::optional<uint64_t> count;   ///< Of the rows, if a line above them gives it.
  std::vector<std::string> comments;
  bool ragged = false;
};

/// Reads nothing: it only peeks.
Dialect find_dialect(Bytes& text, const TextHints& hints);

}  // namespace drover
