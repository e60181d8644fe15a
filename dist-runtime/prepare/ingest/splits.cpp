#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "dist-runtime/prepare/ingest/node_columns.hpp"
#include "dist-runtime/prepare/ingest/readers.hpp"
#include "dist-runtime/prepare/ingest/sources.hpp"

namespace drover::prepare {
namespace {

void add_to_split(InputNodes& nodes, const Rows& rows, uint32_t node, graph::Split split) {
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

uint32_t node_in(const NodeTable& node_table, const Rows& rows, size_t column) {
  const auto node = node_table.nodes.ids.find(rows.cell(column));
  if (!node)
    rows.refuse(
        strf("there is no node {}{}", node_table.prefix(), in_quotes(text_of(rows.cell(column)))));
  return *node;
}

/// What a value of a mask says, or the name of a split. None for anything else.
std::optional<bool> membership(const Cell& cell, graph::Split split) {
  if (const auto truth = boolean_in(cell)) return truth;
  if (is_missing(cell)) return false;
  const auto named = split_named(text_of(cell));
  return named ? std::optional(named == split) : std::nullopt;
}

/// Whether a column says of every node whether it is in the split. Otherwise it lists ids.
bool is_mask(const NodeTable& node_table, const TableSource& table, size_t column,
             graph::Split split) {
  if (table.by_position) return true;
  uint64_t count = 0;
  bool all_ids = true;
  for (const auto rows = table.open(); rows->next(); ++count) {
    if (!membership(rows->cell(column), split)) return false;
    all_ids &= node_table.nodes.ids.find(rows->cell(column)).has_value();
  }
  // Ids that are all 0 or 1 are at most two.
  return count > 2 || count == node_table.nodes.ids.size() || (count == 2 && !all_ids);
}

void read_mask(NodeTable& node_table, const TableSource& table, Rows& rows, size_t column,
               graph::Split split) {
  const std::optional<size_t> id = choose_id_column(node_table, table, rows);
  if (!id && node_table.settled())
    node_table.settle({.count = count_rows(table), .origin = table.name});
  for (uint64_t row = 0; rows.next(); ++row) {
    const auto member = membership(rows.cell(column), split);
    if (!member) rows.refuse("a mask holds only 0 and 1");
    // The first row's node is looked up in any case, so that ids from 1 are noticed.
    if (!*member && (id || row > 0)) continue;
    const uint32_t node =
        id ? node_in(node_table, rows, *id) : node_table.node_at(table, rows, row);
    if (*member) add_to_split(node_table.nodes, rows, node, split);
  }
}

size_t choose_column(const NodeTable& node_table, const TableSource& table, const Rows& rows,
                     graph::Split split) {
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
  if (const auto id = lists_members ? choose_id_column(node_table, table, rows) : std::nullopt)
    return *id;
  rows.refuse(
      strf("it has {} columns, and a split is one: the ids of its nodes alone, or a mask; "
           "FILE:COLUMN names it",
           shape.width));
}

void read_split(NodeTable& node_table, const TableSource& table, graph::Split split) {
  const auto rows = table.open();
  if (rows->shape().width == 0) return;
  const size_t column = choose_column(node_table, table, *rows, split);
  const bool mask = is_mask(node_table, table, column, split);
  if (const auto& names = rows->shape().names; !mask && rows->shape().width > 1 && !names.empty() &&
                                               names_split_column(names[column]) &&
                                               !split_named(names[column])) {
    rows->refuse(
        strf("column {} is not a mask, and does not say which split is which; write train, valid "
             "and test in it",
             rows->describe_column(column)));
  }
  if (rows->shape().width > 1) {
    node_table.workspace.note(std::string(name(split)),
                              strf("{}: {} in column {}", table.name,
                                   mask ? "the mask" : "every id", rows->describe_column(column)));
  }
  if (mask) return read_mask(node_table, table, *rows, column, split);
  while (rows->next())
    add_to_split(node_table.nodes, *rows, node_in(node_table, *rows, column), split);
}

}  // namespace

void read_splits(NodeTable& node_table) {
  for (const graph::Split split : graph::all_splits) {
    if (const auto& table = node_table.files.splits.at(static_cast<size_t>(split))) {
      read_split(node_table, *table, split);
    }
  }
}

}  // namespace drover::prepare
