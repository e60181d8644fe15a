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

std::vector<size_t> columns_called(const TableShape& shape, const std::string& name) {
  const auto number = parse_number<size_t>(name);
  if (number && *number >= 1 && *number <= shape.width) return {*number - 1};
  std::vector<size_t> columns;
  for (const bool exactly : {true, false}) {
    for (size_t column = 0; column < shape.names.size(); ++column) {
      if (exactly ? shape.names[column] == name
                  : column_key(shape.names[column]) == column_key(name)) {
        columns.push_back(column);
      }
    }
    if (!columns.empty()) break;
  }
  return columns;
}

std::string no_such_column(const TableShape& shape, const std::string& name) {
  return strf("there is no column {}; it has {}", in_quotes(name),
              shape.names.empty() ? counted(shape.width, "column") + ", numbered from 1"
                                  : listed(shape.names, 12));
}

std::vector<size_t> expect_column(const Rows& rows, const ColumnName& column,
                                  std::string_view remedy) {
  std::vector<size_t> columns = columns_called(rows.shape(), column.name);
  if (!columns.empty()) return columns;
  const auto close = nearest(column.name, rows.shape().names);
  fail("{}: {}: {}; {}", column.origin, rows.where(), no_such_column(rows.shape(), column.name),
       close ? strf("did you mean {}?", in_quotes(*close)) : std::string(remedy));
}

}  // namespace

std::vector<size_t> find_columns(const Rows& rows, std::span<const std::string> names) {
  std::vector<size_t> columns;
  for (const std::string& name : names) {
    const std::vector<size_t> found = columns_called(rows.shape(), name);
    if (found.empty()) rows.refuse(no_such_column(rows.shape(), name));
    columns.insert(columns.end(), found.begin(), found.end());
  }
  return columns;
}

bool has_named_column(const Rows& rows, const std::string& name) {
  return std::ranges::count(rows.shape().names, column_key(name), column_key) > 0;
}

std::vector<size_t> find_list_column(const Rows& rows, const ColumnName& column) {
  std::vector<size_t> columns = expect_column(rows, column, "name one of those");
  if (const auto file = rows.shape().lacking.find(columns[0]); file != rows.shape().lacking.end()) {
    fail(
        "{}: {} lacks the column {}, which other files of its table have; add it, as only labels "
        "may be left out",
        column.origin, file->second, in_quotes(column.name));
  }
  return columns;
}

size_t find_column(const Rows& rows, const ColumnName& column) {
  const std::vector<size_t> columns = find_list_column(rows, column);
  if (columns.size() == 1) return columns[0];
  fail("{}: {} has {} under the name {}; name a column of single values", column.origin,
       rows.where(), counted(columns.size(), "value"), in_quotes(column.name));
}

std::vector<size_t> find_label_column(const Rows& rows, const ColumnRoles& roles,
                                      const ColumnName& column) {
  if (roles.labels_are_optional) return columns_called(rows.shape(), column.name);
  return expect_column(rows, column,
                       "name one of those, or use --like to prepare rows for scoring");
}

std::vector<size_t> find_label_columns(const Rows& rows, const ColumnRoles& roles) {
  std::vector<size_t> columns;
  for (const ColumnName& label : roles.labels) {
    const std::vector<size_t> found = find_label_column(rows, roles, label);
    if (found.empty()) return {};
    columns.insert(columns.end(), found.begin(), found.end());
  }
  return columns;
}

bool is_label_column(const Rows& rows, const ColumnRoles& roles, const ColumnName& column) {
  const std::vector<size_t> own = columns_called(rows.shape(), column.name);
  return std::ranges::any_of(roles.labels, [&](const ColumnName& label) {
    return own.empty() ? column_key(label.name) == column_key(column.name)
                       : own == columns_called(rows.shape(), label.name);
  });
}

std::vector<size_t> columns_with_roles(const Rows& rows, const ColumnRoles& roles) {
  std::vector<size_t> columns;
  for (const ColumnName& column : roles.all())
    std::ranges::copy(columns_called(rows.shape(), column.name), std::back_inserter(columns));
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
