// The files that `predict` writes. docs/training.md specifies them.
#pragma once

#include <functional>
#include <span>

#include "protocol/job_layout.hpp"

namespace drover::train {

/// Which row of a table is meant: a node's number, or a place in a rank's list.
using ResultRow = uint64_t;

/// One column of text, or of integers in text.
struct TextColumn {
  std::string name;
  std::string file;  ///< Without ".npy".
  std::function<std::string(ResultRow, const std::string& id)> value;
  bool integers = false;
  size_t longest = 0;  ///< In characters.
  size_t usual = 0;
  bool has_line_breaks = false;
};

struct NumberColumns {
  std::vector<std::string> names;
  std::string file;
  std::function<std::vector<float>(ResultRow)> values;
  bool is_matrix = true;  ///< Otherwise its array has one dimension.
};

struct ResultTable {
  std::string name;
  uint64_t rows = 0;  ///< How many this rank has, if they are a list.
  std::vector<TextColumn> texts;
  std::vector<NumberColumns> numbers;
};

/// The column, with the lengths of the texts that it may have.
TextColumn measured(TextColumn column, std::span<const std::string> texts);
/// `prefix` followed by each name, or by each number if there are no names.
std::vector<std::string> prefixed(std::string_view prefix, size_t count,
                                  std::span<const std::string> names = {});

/// The last `width` values of each row.
NumberColumns embedding_columns(std::function<std::span<const float>(ResultRow)> rows,
                                size_t width);

/// One file, which is written a row at a time.
struct ResultFormat {
  std::string name;
  std::function<std::string(uint64_t rows)> header;
  std::function<void(std::string& out, ResultRow row, const std::string& id)> append;
};

/// With `escaped`, puts an apostrophe before each text that a spreadsheet would evaluate, and
/// counts those texts in `*escaped`.
ResultFormat csv_format(const ResultTable& table, int64_t* escaped);
ResultFormat npy_format(const NumberColumns& columns);
/// NumPy pads all texts to the longest. Where that would swell the file, one text is written a
/// line.
ResultFormat npy_format(const TextColumn& column);

}  // namespace drover::train
