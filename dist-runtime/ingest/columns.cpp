#include "dist-runtime/ingest/columns.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

/// The first column whose name is one of these, which are as column_key() gives them. It may also
/// end in "id", or "node".
std::optional<size_t> column_called(const Rows& rows, std::string_view known) {
  const auto& names = rows.shape().names;
  for (const std::string_view word : words(known)) {
    for (size_t column = 0; column < std::min<size_t>(names.size(), 4096); ++column) {
      const std::string key = column_key(names[column]);
      if (!key.starts_with(word)) continue;
      const std::string_view rest = std::string_view(key).substr(word.size());
      if (rest.empty() || rest == "id" || rest == "node" || rest == "nodeid") return column;
    }
  }
  return std::nullopt;
}

bool is_row_number(const Rows& rows, size_t column) {
  const auto& names = rows.shape().names;
  return column < names.size() &&
         ((column == 0 && names[0].empty()) || names[column] == "Unnamed: 0" ||
          names[column] == "__index_level_0__");
}

/// What the first rows show of one column.
struct Seen {
  std::set<std::string> values;
  bool numbers = true;
  bool fractions = false;
  size_t rows = 0;

  bool shares_with(const Seen& other) const {
    return std::ranges::any_of(values, [&](auto& value) { return other.values.contains(value); });
  }
};

std::array<Seen, 3> look_at(const Source& table, size_t first) {
  std::array<Seen, 3> seen;
  const auto rows = table.open();
  for (int row = 0; row < 2000 && rows->next(); ++row) {
    for (size_t at = 0; at < seen.size(); ++at) {
      const Cell cell = rows->cell(first + at);
      ++seen[at].rows;
      if (is_missing(cell)) continue;
      seen[at].values.insert(text_of(cell));
      seen[at].numbers &= number_in(cell).has_value();
      seen[at].fractions |= number_in(cell) && !whole_number_in(cell);
    }
  }
  return seen;
}

/// Whether three columns are head, relation and tail, and not an edge and something else.
std::optional<bool> are_triples(const std::array<Seen, 3>& seen) {
  const auto& [first, second, third] = seen;
  if (third.fractions || third.values.empty()) return false;
  if (second.numbers != third.numbers) return first.numbers == third.numbers && !second.numbers;
  if (second.numbers) {
    // Most often the third is a weight or a time. Few values in the middle make that doubtful.
    const bool few = 2 * second.values.size() < std::min(first.values.size(), third.values.size());
    return few ? std::nullopt : std::optional(false);
  }
  const bool middle_has_nodes = second.shares_with(first) || second.shares_with(third);
  if (middle_has_nodes != third.shares_with(first)) return !middle_has_nodes;
  if (second.values.size() < std::min(first.values.size(), third.values.size())) return true;
  if (third.values.size() < std::min(first.values.size(), second.values.size())) return false;
  return std::nullopt;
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

EdgeColumns choose_edge_columns(const Source& table, const Rows& rows, bool may_have_relation) {
  const size_t width = rows.shape().width;
  if (!table.columns.empty()) {
    const auto chosen = find_columns(rows, table.columns);
    if (chosen.size() != 2 && chosen.size() != 3) {
      fail("--columns takes SOURCE,TARGET or HEAD,RELATION,TAIL");
    }
    return {.source = chosen.front(),
            .target = chosen.back(),
            .relation = chosen.size() == 3 ? std::optional(chosen[1]) : std::nullopt};
  }
  if (width < 2) rows.refuse("it has one column, and edges need two");
  if (table.by_position) {
    if (width > 2) rows.refuse(strf("it has {} columns, and should have 2", width));
    return {};
  }
  const auto source = column_called(rows, "source src from head subject start node1");
  const auto target = column_called(rows, "target dst dest destination to tail object end node2");
  if (source && target) {
    auto relation = column_called(rows, "relation rel predicate edgetype etype");
    if (!relation && column_called(rows, "head subject") == source && *target == *source + 2)
      relation = *source + 1;
    return {.source = *source,
            .target = *target,
            .relation = may_have_relation ? relation : std::nullopt};
  }
  const bool numbered = is_row_number(rows, 0) || column_called(rows, "edge index") == 0U;
  const size_t first = numbered && width > 2 ? 1 : 0;
  const EdgeColumns plain{.source = first, .target = first + 1};
  if (width - first == 2 || !may_have_relation) return plain;
  const auto seen = look_at(table, first);
  if (seen[0].rows == 2 && width > 3 && rows.shape().names.empty() && seen[2].numbers) {
    rows.refuse(
        "it has two long rows, as an edge_index does; save its transpose, or say --columns 1,2 if "
        "each row is an edge");
  }
  const auto triples = are_triples(seen);
  if (!triples) {
    rows.refuse(
        strf("it is not plain whether the rows are edges with a further column, or are "
             "head, relation and tail; say --columns {0},{1} or --columns {0},{1},{2}",
             first + 1, first + 2, first + 3));
  }
  return *triples ? EdgeColumns{.source = first, .target = first + 2, .relation = first + 1}
                  : plain;
}

size_t choose_id_column(const Source& table, const Rows& rows, const std::string& wanted,
                        const std::function<bool(const Cell&)>& is_node) {
  if (rows.shape().width == 1) return 0;
  if (!wanted.empty() && wanted != no_id_column) return find_columns(rows, {&wanted, 1})[0];
  const auto others = other_columns(rows, find_columns(rows, table.columns));
  const bool chosen = !table.columns.empty() && !others.empty() && !is_row_number(rows, 0);
  const size_t first = chosen ? others[0] : 0;
  const size_t called = column_called(rows, "id node vertex").value_or(first);
  if (called == first || !is_node) return called;
  // A column called "id" may only number the rows.
  const auto sample = table.open();
  return sample->next() && !is_node(sample->cell(called)) && is_node(sample->cell(first)) ? first
                                                                                          : called;
}

std::vector<size_t> other_columns(const Rows& rows, std::span<const size_t> taken) {
  std::vector<size_t> others;
  for (size_t column = 0; column < rows.shape().width; ++column) {
    if (std::ranges::count(taken, column) == 0 && !is_row_number(rows, column)) {
      others.push_back(column);
    }
  }
  return others;
}

std::vector<size_t> choose_label_columns(const Source& table, const Rows& rows,
                                         std::optional<size_t> id, LabelKind kind) {
  if (!table.columns.empty()) return find_columns(rows, table.columns);
  std::vector<size_t> others = id ? other_columns(rows, {&*id, 1}) : other_columns(rows, {});
  if (others.size() == 1 || !id || kind == LabelKind::multi_label) return others;
  std::vector<size_t> likely = others;
  std::erase_if(likely, [&](size_t column) {
    const auto& names = rows.shape().names;
    const std::string key = names.empty() ? "" : column_key(names[column]);
    return !key.starts_with("label") && key != "class" && key != "target" && key != "y";
  });
  if (likely.size() == 1) return likely;
  if (others.empty()) rows.refuse("it has ids, and no labels");
  rows.refuse(strf("the labels could be in {}; name one, as in --labels {}:{}",
                   describe_columns(rows, others), table.name, others.back() + 1));
}

std::string describe_columns(const Rows& rows, std::span<const size_t> columns) {
  std::vector<std::string> names;
  for (const size_t column : columns) names.push_back(rows.describe_column(column));
  return (columns.size() == 1 ? "column " : "columns ") + listed(names, 4);
}

}  // namespace drover
