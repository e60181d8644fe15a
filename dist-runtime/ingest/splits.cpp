#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/ingest/node_columns.hpp"
#include "dist-runtime/ingest/readers.hpp"
#include "dist-runtime/ingest/sources.hpp"

namespace drover {
namespace {

void add_to_split(InputNodes& nodes, const Rows& rows, uint32_t node, Split split) {
  const auto name_of_node = [&] { return in_quotes(text_of(nodes.ids.id(node))); };
  if (const auto earlier = std::exchange(nodes.splits[node], split)) {
    rows.refuse(strf(
        "node {} is already in the {} split; mend the files, or draw a split with --split-ratios",
        name_of_node(), name(*earlier)));
  }
  if (!nodes.type.labels.empty() && !nodes.has_label(node)) {
    rows.refuse(strf("node {} is in this split, but its label is -1 or missing", name_of_node()));
  }
}

uint32_t node_in(const Roll& roll, const Rows& rows, size_t column) {
  const auto node = roll.nodes.ids.find(rows.cell(column));
  if (!node)
    rows.refuse(
        strf("there is no node {}{}", roll.prefix(), in_quotes(text_of(rows.cell(column)))));
  return *node;
}

/// What a value of a mask says, or the name of a split. None for anything else.
std::optional<bool> membership(const Cell& cell, Split split) {
  if (const auto truth = boolean_in(cell)) return truth;
  if (is_missing(cell)) return false;
  const auto named = split_named(text_of(cell));
  return named ? std::optional(named == split) : std::nullopt;
}

/// Whether a column says of every node whether it is in the split. Otherwise it lists ids.
bool is_mask(const Roll& roll, const Source& table, size_t column, Split split) {
  if (table.by_position) return true;
  uint64_t count = 0;
  bool all_ids = true;
  for (const auto rows = table.open(); rows->next(); ++count) {
    if (!membership(rows->cell(column), split)) return false;
    all_ids &= roll.nodes.ids.find(rows->cell(column)).has_value();
  }
  // Ids that are all 0 or 1 are at most two.
  return count > 2 || count == roll.nodes.ids.size() || (count == 2 && !all_ids);
}

void read_mask(Roll& roll, const Source& table, Rows& rows, size_t column, Split split) {
  const std::optional<size_t> id = choose_id_column(roll, table, rows);
  if (!id && roll.settled()) roll.settle({.count = count_rows(table), .origin = table.name});
  for (uint64_t row = 0; rows.next(); ++row) {
    const auto member = membership(rows.cell(column), split);
    if (!member) rows.refuse("a mask holds only 0 and 1");
    // The first row's node is looked up in any case, so that ids from 1 are noticed.
    if (!*member && (id || row > 0)) continue;
    const uint32_t node = id ? node_in(roll, rows, *id) : roll.node_at(table, rows, row);
    if (*member) add_to_split(roll.nodes, rows, node, split);
  }
}

size_t choose_column(const Roll& roll, const Source& table, const Rows& rows, Split split) {
  const TableShape& shape = rows.shape();
  if (!table.columns.empty()) return find_columns(rows, table.columns)[0];
  if (shape.width == 1) return 0;
  std::vector<size_t> own;
  for (size_t column = 0; column < shape.names.size(); ++column) {
    if (split_named(shape.names[column]) == split || column_key(shape.names[column]) == "split")
      own.push_back(column);
  }
  if (own.size() == 1) return own[0];
  const bool lists_members =
      !shape.names.empty() && std::ranges::none_of(shape.names, names_split_column);
  if (const auto id = lists_members ? choose_id_column(roll, table, rows) : std::nullopt)
    return *id;
  rows.refuse(
      strf("it has {} columns, and a split is one: the ids of its nodes alone, or a mask; "
           "FILE:COLUMN names it",
           shape.width));
}

void read_split(Roll& roll, const Source& table, Split split) {
  const auto rows = table.open();
  if (rows->shape().width == 0) return;
  const size_t column = choose_column(roll, table, *rows, split);
  const bool mask = is_mask(roll, table, column, split);
  if (const auto& names = rows->shape().names; !mask && rows->shape().width > 1 && !names.empty() &&
                                               names_split_column(names[column]) &&
                                               !split_named(names[column])) {
    rows->refuse(
        strf("column {} is not a mask, and does not say which split is which; write train, valid "
             "and test in it",
             rows->describe_column(column)));
  }
  if (rows->shape().width > 1) {
    roll.workspace.note(std::string(name(split)),
                        strf("{}: {} in column {}", table.name, mask ? "the mask" : "every id",
                             rows->describe_column(column)));
  }
  if (mask) return read_mask(roll, table, *rows, column, split);
  while (rows->next()) add_to_split(roll.nodes, *rows, node_in(roll, *rows, column), split);
}

}  // namespace

void read_splits(Roll& roll) {
  for (const Split split : all_splits) {
    if (const auto& table = roll.files.splits.at(static_cast<size_t>(split))) {
      read_split(roll, *table, split);
    }
  }
}

}  // namespace drover
