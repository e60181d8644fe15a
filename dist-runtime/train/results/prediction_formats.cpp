#include "dist-runtime/train/results/prediction_formats.hpp"

#include "base/text.hpp"
#include "dist-runtime/graph/npy_header.hpp"
#include "dist-runtime/train/results/result_table.hpp"

namespace drover::train {

TextColumn measured(TextColumn column, std::span<const std::string> texts) {
  size_t sum = 0;
  for (const std::string& text : texts) {
    const size_t length = to_characters(text).size();
    sum += length;
    column.longest = std::max(column.longest, length);
    column.has_line_breaks |= text.find_first_of("\r\n") != std::string::npos;
  }
  column.usual = sum / std::max<size_t>(texts.size(), 1);
  return column;
}

std::vector<std::string> prefixed(std::string_view prefix, size_t count,
                                  std::span<const std::string> names) {
  std::vector<std::string> all(count);
  for (size_t at = 0; at < count; ++at)
    all[at] = strf("{}{}", prefix, names.empty() ? std::to_string(at) : names[at]);
  return all;
}

NumberColumns embedding_columns(std::function<std::span<const float>(ResultRow)> rows,
                                size_t width) {
  return {prefixed("e", width), "embeddings", [rows = std::move(rows), width](ResultRow row) {
            const std::span<const float> values = rows(row).last(width);
            return std::vector(values.begin(), values.end());
          }};
}

ResultFormat csv_format(const ResultTable& table, int64_t* escaped) {
  const auto append_text = [escaped](std::string& out, const std::string& text) {
    const bool escapes = escaped != nullptr && is_formula(text);
    if (escapes) ++*escaped;
    append_csv_field(out, escapes ? "'" + text : text);
    out += ',';
  };
  const auto header = [&table, append_text](uint64_t) {
    std::string line;
    for (const TextColumn& column : table.texts) append_text(line, column.name);
    for (const NumberColumns& columns : table.numbers) {
      for (const std::string& name : columns.names) append_text(line, name);
    }
    line.back() = '\n';
    return line;
  };
  const auto append = [&table, append_text](std::string& out, ResultRow row,
                                            const std::string& id) {
    for (const TextColumn& column : table.texts) append_text(out, column.value(row, id));
    for (const NumberColumns& columns : table.numbers) {
      for (const float value : columns.values(row)) {
        append_csv_number(out, value);
        out += ',';
      }
    }
    out.back() = '\n';
  };
  return {table.name + ".csv", header, append};
}

ResultFormat npy_format(const NumberColumns& columns) {
  const auto width =
      columns.is_matrix ? std::optional<uint64_t>(columns.names.size()) : std::nullopt;
  return {columns.file + ".npy",
          [width](uint64_t rows) { return graph::npy_header("<f4", rows, width); },
          [&columns](std::string& out, ResultRow row, const std::string&) {
            append_raw<float>(out, columns.values(row));
          }};
}

ResultFormat npy_format(const TextColumn& column) {
  if (!column.integers && !column.has_line_breaks &&
      column.longest > std::max<size_t>(64, 4 * column.usual)) {
    return {column.file + ".txt", [](uint64_t) { return ""; },
            [&column](std::string& out, ResultRow row, const std::string& id) {
              out += column.value(row, id) + "\n";
            }};
  }
  const size_t width = std::max<size_t>(column.longest, 1);
  const std::string type = column.integers ? "<i8" : strf("<U{}", width);
  return {column.file + ".npy", [type](uint64_t rows) { return graph::npy_header(type, rows, {}); },
          [&column, width](std::string& out, ResultRow row, const std::string& id) {
            if (!column.integers) return append_npy_text(out, column.value(row, id), width);
            const int64_t number = parse_number<int64_t>(column.value(row, id)).value_or(0);
            append_raw<int64_t>(out, {&number, 1});
          }};
}

}  // namespace drover::train
