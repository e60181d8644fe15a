#include "dist-runtime/prepare/ingest/columns.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover::prepare {
namespace {

/// Whether the names are the same but for their digits, as "f9" and "f10" are.
bool are_of_a_series(const TableShape& shape, size_t one, size_t other) {
  if (shape.names.empty()) return true;
  const auto stem = [&](size_t column) {
    std::string name = shape.names[column];
    std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
    return name;
  };
  return stem(one) == stem(other);
}

std::vector<std::string> describe_runs(const Rows& rows, std::span<const size_t> columns,
                                       bool any_names) {
  std::vector<std::string> items;
  for (size_t begin = 0, end = 1; begin < columns.size(); begin = end++) {
    while (end < columns.size() && columns[end] == columns[end - 1] + 1 &&
           (any_names || are_of_a_series(rows.shape(), columns[begin], columns[end]))) {
      ++end;
    }
    const std::string first = rows.describe_column(columns[begin]);
    const std::string last = rows.describe_column(columns[end - 1]);
    if (end - begin > 1 && first == last) {
      items.push_back(strf("{} ({} wide)", first, format_count(end - begin)));
    } else if (end - begin > 8) {
      items.push_back(strf("{} to {}", first, last));
    } else {
      items.push_back(first);
      end = begin + 1;
    }
  }
  return items;
}

}  // namespace

std::vector<size_t> find_columns(const Rows& rows, std::span<const std::string> names) {
  const TableShape& shape = rows.shape();
  std::vector<size_t> columns;
  for (const std::string& name : names) {
    const size_t before = columns.size();
    const auto number = parse_number<size_t>(name);
    if (number && *number >= 1 && *number <= shape.width) columns.push_back(*number - 1);
    for (const bool exactly : {true, false}) {
      if (columns.size() > before) break;
      for (size_t column = 0; column < shape.names.size(); ++column) {
        if (exactly ? shape.names[column] == name
                    : column_key(shape.names[column]) == column_key(name)) {
          columns.push_back(column);
        }
      }
    }
    if (columns.size() > before) continue;
    rows.refuse(strf("there is no column {}; it has {}", in_quotes(name),
                     shape.names.empty() ? counted(shape.width, "column") + ", numbered from 1"
                                         : listed(shape.names, 12)));
  }
  return columns;
}

std::vector<size_t> other_columns(const Rows& rows, std::span<const size_t> taken) {
  const TableShape& shape = rows.shape();
  const std::set<size_t> left_out(taken.begin(), taken.end());
  std::vector<size_t> others;
  for (size_t column = 0; column < shape.width; ++column) {
    if (left_out.contains(column) ||
        (!shape.names.empty() && names_row_number(shape.names[column])))
      continue;
    others.push_back(column);
  }
  return others;
}

size_t ColumnSample::shared_with(const ColumnSample& other) const {
  return std::ranges::count_if(
      distinct, [&](const std::string& value) { return other.distinct.contains(value); });
}

std::vector<ColumnSample> sample_columns(const TableSource& table,
                                         std::span<const size_t> columns) {
  std::vector<ColumnSample> samples(columns.size());
  std::vector<int64_t> starts(columns.size());
  std::vector<std::optional<double>> before(columns.size());
  const auto rows = table.open();
  for (int64_t row = 0; row < 2000 && rows->next(); ++row) {
    for (size_t at = 0; at < columns.size(); ++at) {
      ColumnSample& sample = samples[at];
      const Cell cell = rows->cell(columns[at]);
      const auto whole = whole_number_in(cell);
      if (row == 0) starts[at] = whole == 1 ? 1 : 0;
      sample.counts &= whole == starts[at] + row;
      if (is_missing(cell)) continue;
      sample.distinct.insert(sample.values.emplace_back(text_of(cell)));
      const auto number = number_in(cell);
      if (number && std::exchange(before[at], number) == *number - 1) ++sample.steps;
      sample.most = std::max(sample.most, number.value_or(0));
      sample.numbers &= number.has_value();
      sample.fractions |= number && *number != std::floor(*number);
    }
  }
  return samples;
}

std::string describe_columns(const Rows& rows, std::span<const size_t> columns) {
  std::vector<std::string> items = describe_runs(rows, columns, false);
  if (items.size() > 200) items = describe_runs(rows, columns, true);
  return (columns.size() == 1 ? "column " : "columns ") + listed(items, SIZE_MAX);
}

std::string column_argument(const Rows& rows, size_t column) {
  const auto& names = rows.shape().names;
  const bool plain = column < names.size() && shell_quote(names[column]) == names[column] &&
                     names[column].find_first_of(",:/") == std::string::npos &&
                     !parse_number<size_t>(names[column]);
  return plain ? names[column] : std::to_string(column + 1);
}

}  // namespace drover::prepare
